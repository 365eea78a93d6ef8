"""Symbolic shape rules, one module per operator family. Operators without a rule get onnx's own inference."""

from onnxlens.core.check.shapes import arithmetic, indexing, layers, reshaping, runtime

__all__ = ["arithmetic", "indexing", "layers", "reshaping", "runtime"]
