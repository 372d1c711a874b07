"""Secrets out of what is stored, and orders out of what a model is shown."""
