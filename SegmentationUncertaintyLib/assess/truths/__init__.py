"""The one error model: seeded draws of the true values."""
