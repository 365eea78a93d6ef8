"""What a real runtime does with a model: where its time goes, and the smallest part that it gets wrong."""
