"""Scores models on clips that they never saw, and records and ranks the results."""
