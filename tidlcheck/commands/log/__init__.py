"""`tidlcheck log`."""
