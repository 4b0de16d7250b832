"""Change along time: volumetry with its bands, and verdicts on size."""
