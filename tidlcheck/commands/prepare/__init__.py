"""`tidlcheck prepare`."""
