"""What a model is meant to run on, and what that would object to."""
