"""Everything that onnxlens knows and does, with no user interface toolkit. Private: use the names in `onnxlens`."""
