"""What differs in the structure of two models."""
