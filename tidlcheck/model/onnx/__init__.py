"""Reads, edits, writes and runs ONNX models."""
