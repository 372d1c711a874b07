"""Choosing and rendering the state that a model is shown."""
