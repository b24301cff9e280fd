"""How far a shop's stock records can be trusted, and how they are read where they cannot."""
