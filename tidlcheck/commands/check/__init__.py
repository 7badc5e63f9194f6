"""`tidlcheck check`."""
