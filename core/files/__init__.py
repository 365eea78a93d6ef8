"""Reading and writing models and tensors."""
