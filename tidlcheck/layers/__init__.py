"""What the import of a subgraph makes of its nodes: which merge, fold, split or vanish."""
