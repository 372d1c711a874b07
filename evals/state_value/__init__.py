"""The State Value Lab: which groups of state are worth their tokens."""
