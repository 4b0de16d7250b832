"""What every room speaks of: grids, images, samples, quantities, flags, and what a study declares."""
