"""The Technique tab."""
