"""A whole innings or net session as a list of strokes that an analyst can correct."""
