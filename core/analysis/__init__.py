"""Questions about models and tensors that change nothing."""
