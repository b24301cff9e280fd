"""The methods that turn a panel into curves."""
