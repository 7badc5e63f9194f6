"""Recognises a detector's family and heads in a graph."""
