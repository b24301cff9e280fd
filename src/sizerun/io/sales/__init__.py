"""Sales and stock, and the history that they make."""
