"""The ONNX model that computes what a TFLite model does, in float and with its channels first."""
