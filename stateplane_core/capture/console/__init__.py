"""Reading what test runners and failing programs print."""
