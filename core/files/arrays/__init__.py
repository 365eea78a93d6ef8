"""Tensors to and from files: .npy, .npz, ONNX's .pb and test-data folders, JSON, CSV and images."""

from onnxlens.core.files.arrays.images import ImageOptions
from onnxlens.core.files.arrays.reading import read_array, read_named, read_value
from onnxlens.core.files.arrays.writing import write_array, write_named, write_test_data

__all__ = ["ImageOptions", "read_array", "read_named", "read_value", "write_array", "write_named", "write_test_data"]
