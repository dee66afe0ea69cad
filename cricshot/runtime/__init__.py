"""Where the frozen networks run: on a GPU if there is one, or else as graphs over the cores."""
