"""A result, its folder and its report."""
