"""The Innings tab."""
