"""`tidlcheck fix`: changes an ONNX model where that helps on TIDL, and tests the result."""
