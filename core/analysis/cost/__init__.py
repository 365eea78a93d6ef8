"""What a model costs: parameters, multiply-accumulates and memory."""
