"""`tidlcheck fix`: changes an ONNX model where that helps its partition, and proves the result."""
