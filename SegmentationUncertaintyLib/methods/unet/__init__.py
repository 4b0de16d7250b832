"""Bayesian U-Nets. The only package that imports torch."""
