"""The files that hold voxels."""
