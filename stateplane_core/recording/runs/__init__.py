"""What a test run proves about the failures that are open."""
