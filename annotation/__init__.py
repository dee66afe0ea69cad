"""The annotation loop: label clips in Label Studio, fine-tune on them, and promote the model."""
