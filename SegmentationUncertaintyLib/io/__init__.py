"""Files, exports and stored results."""
