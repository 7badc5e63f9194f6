"""From one node to one layer. Only here does the network know a file's format."""
