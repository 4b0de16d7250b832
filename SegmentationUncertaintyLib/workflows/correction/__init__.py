"""Guided correction: where to look, what the user decided, and the result that follows from it."""
