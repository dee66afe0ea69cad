"""Names strokes as they are played before a camera."""
