"""The shop's database: its tables, their migrations, and the connection."""
