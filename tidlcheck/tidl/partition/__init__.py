"""Which nodes are offloaded, and in which subgraphs. Each runtime has its own policy."""
