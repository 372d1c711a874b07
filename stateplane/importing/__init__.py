"""The files that can be imported: JUnit reports, chat transcripts and our own exports."""
