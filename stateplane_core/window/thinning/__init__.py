"""What a cut keeps of the old steps, and when one pays. Nothing here reads the log or the disk."""
