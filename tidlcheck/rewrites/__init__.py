"""Exact rewrites of single ONNX nodes, each tied to the rules that it removes.

A rewrite only describes new nodes; `fix` puts them into the model. That needs no onnx, so the
report can ask whether a rewrite applies.
"""
