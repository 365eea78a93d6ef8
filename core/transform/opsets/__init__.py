"""How a node is carried from one version of its operator to the next, or back."""
