"""A session's log: writing it, reading it back, and looking after it."""
