"""Teaches a trained model the store's clips, and checks the result before it goes live."""
