"""Reads the rows in rules/, and applies them to a node, a subgraph or the model."""
