"""Offline measures of what a prompt shows. Not part of the wheel."""
