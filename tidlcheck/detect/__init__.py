"""Recognises an object detector from its ONNX graph, and writes its meta-architecture file."""
