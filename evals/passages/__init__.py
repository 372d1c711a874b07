"""Training the weights that rank the passages of old steps."""
