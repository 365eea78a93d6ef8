"""How far a model's values are from those of another model, a PyTorch module or a dump, on the same inputs."""
