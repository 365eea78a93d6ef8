"""Differences, numerical comparison and cost, on the picture."""
