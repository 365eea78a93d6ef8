"""The index over onnx's protos, and tensors whose data stays on disk until it is needed."""
