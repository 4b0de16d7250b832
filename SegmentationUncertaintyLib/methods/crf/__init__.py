"""The conditional random field, and segmentations sampled from it by perturb-and-MAP."""
