"""Changes an ONNX model with its real weights. A plain check uses none of it."""
