"""Brain tumours."""
