"""Text in, facts out: what a tool call did, from its arguments and its output alone."""
