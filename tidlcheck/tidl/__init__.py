"""What TI's compiler does with a graph."""
