"""The words, pictures and page of a comparison."""
