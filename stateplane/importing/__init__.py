"""The files that can be imported: JUnit reports, agents' logs and our own exports."""
