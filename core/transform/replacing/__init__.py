"""Replacing what a pattern matches: planning the new nodes, swapping them in, and the ready replacements."""
