"""Each answer's reason in plain words."""
