"""What is recorded: payloads, their envelope and their stored form."""
