"""A host's messages in one neutral form, grouped into steps."""
