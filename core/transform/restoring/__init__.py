"""Finds the layers whose low precision does the most harm, and puts them back as the original has them."""
