"""Segmentations that come from other tools or readers."""
