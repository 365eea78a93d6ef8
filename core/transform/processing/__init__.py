"""Pre- and post-processing: the steps before and after a model, made a part of it."""
