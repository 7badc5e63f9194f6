"""`tidlcheck compare`."""
