"""The ways to draw samples: the CRF, our networks, and given masks."""
