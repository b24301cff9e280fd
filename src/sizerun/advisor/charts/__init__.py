"""Advice from size charts, and what orders and returns say of those."""
