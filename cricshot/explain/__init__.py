"""Showing where and when the model looked."""
