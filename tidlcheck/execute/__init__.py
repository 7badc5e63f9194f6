"""Real weights, input data, and running a model in ONNX Runtime. A plain check uses none of it."""
