"""What a tool call or a test run means for the known state, as events."""
