"""One reader for each way that clips arrive. Each makes offers, and none touches the store."""
