"""Where a model is run: one interface over our interpreter and ONNX Runtime."""
