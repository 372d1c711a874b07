"""An agent fixes a bug in a small repository. Run `python -m examples.fix_a_bug`."""
