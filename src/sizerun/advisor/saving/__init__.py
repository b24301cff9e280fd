"""An advisor on disk."""
