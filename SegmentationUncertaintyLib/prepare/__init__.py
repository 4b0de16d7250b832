"""From scans as they come to the arrays that the samplers expect."""
