"""Repeating the edits that were made in one layer of a stack in its other layers."""
