"""From an ONNX file to the graph that TI's ONNX Runtime hands to TIDL."""
