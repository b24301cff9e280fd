"""Advice as a shopper sees it."""
