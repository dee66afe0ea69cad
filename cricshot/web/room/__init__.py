"""The room: an audience's phones send strokes, and a wall shows those that they share."""
