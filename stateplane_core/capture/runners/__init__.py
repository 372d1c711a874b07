"""Test runners other than Python's, and checkers. `table.py` and `checkers.py` list them."""
