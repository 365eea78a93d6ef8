"""The expression language for parts of a graph, its matcher, and the idioms that are written in it."""
