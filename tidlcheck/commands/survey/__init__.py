"""tidlcheck survey."""
