"""Deciding which parts of a transcript go into a request."""
