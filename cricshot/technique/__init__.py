"""Measurements of one stroke from pose, and the comparison of two."""
