"""Which tests a command asks for, and how they are named."""
