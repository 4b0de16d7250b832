"""Conformal intervals and calibrated probabilities, fitted on patients that a model has not seen."""
