"""Measures, the error model, risk and verdict."""
