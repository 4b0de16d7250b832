"""Numbers from samples: volumes, what derives from them, and how well the samples agree."""
