"""Stepping through a model, with breakpoints and overrides."""
