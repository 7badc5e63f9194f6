"""`tidlcheck cut`."""
