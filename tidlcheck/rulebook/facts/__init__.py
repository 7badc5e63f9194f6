"""Facts: small functions of a node, a subgraph or the model, which rows name.

A fact that cannot be told raises Undetermined. Any other exception is a bug, and is not caught.
"""
