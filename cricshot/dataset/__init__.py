"""Labelled clips: the store, its importers and its export, and examples for training."""
