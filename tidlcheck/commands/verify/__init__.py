"""`tidlcheck verify`."""
