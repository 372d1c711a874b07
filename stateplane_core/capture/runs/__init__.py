"""What a test run covered, and what that proves."""
