"""One reader for each runner's output: its lines in, `Results` out."""
