"""A model as SQL, Python or ONNX, all written from one `Program`."""
