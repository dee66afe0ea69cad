"""The two frozen networks in torch, for training them and for a GPU."""
