"""What `fix` does to an ONNX model, beside the search."""
