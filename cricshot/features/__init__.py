"""What a model is told of a stroke: one module for each stream, and the feature cache."""
