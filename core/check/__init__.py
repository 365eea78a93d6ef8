"""Validation rules and shape inference, kept current edit by edit."""
