"""The public Model, Node and Value: handles that write through the edit layer."""
