"""Models written in code."""
