"""One training step and loop for every network."""
