"""The loop: annotators label in Label Studio, the store grows, and a better model goes live."""
