"""Finding the striker, the stroke and the pose."""
