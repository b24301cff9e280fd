"""Order lines, returns and queries."""
