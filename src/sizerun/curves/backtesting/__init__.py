"""Curves scored on later weeks."""
