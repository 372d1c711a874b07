"""The tools that we know without being taught."""
