"""Reads ONNX files. Everything here imports onnx, and runs in the helper process."""
