"""What a prompt forgets, beside what it costs, on labelled runs."""
