"""How far apart the values of two models are, run on the same inputs."""
