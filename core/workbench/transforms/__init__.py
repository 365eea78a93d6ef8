"""Transforms as a person meets them: a dialog, work in the background, and a report."""
