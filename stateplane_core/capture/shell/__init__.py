"""Reading a shell command: its steps, and what each did."""
