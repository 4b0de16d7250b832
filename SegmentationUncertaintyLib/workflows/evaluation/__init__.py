"""Comparing results with reference segmentations: `calibrate` and `evaluate`."""
