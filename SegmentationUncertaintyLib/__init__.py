"""Segmentation with per-voxel uncertainty, volume intervals and quality control."""

__version__ = "0.1.0"
