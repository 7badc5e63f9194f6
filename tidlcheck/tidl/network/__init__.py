"""The network of layers that the import makes of a subgraph."""
