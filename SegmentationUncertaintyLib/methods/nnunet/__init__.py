"""A user's trained nnU-Net as the method."""
