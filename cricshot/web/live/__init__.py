"""The Live tab: names the strokes that are played before a browser's camera."""
