"""What one cell means: a date, a number, a list, or nothing."""
