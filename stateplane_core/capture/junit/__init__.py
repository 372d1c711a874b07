"""Reading JUnit XML."""
