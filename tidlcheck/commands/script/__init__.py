"""`tidlcheck script`."""
