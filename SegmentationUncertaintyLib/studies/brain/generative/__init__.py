"""The generative tumour model: tumour probabilities from one patient's scans, with no labels."""
