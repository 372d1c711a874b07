"""What every other part may use: errors, text, models and places on disk."""
