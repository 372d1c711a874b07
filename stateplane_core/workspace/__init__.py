"""What touches git, the project's files or the environment."""
