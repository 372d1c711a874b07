"""All that an adapter may use of the core."""
