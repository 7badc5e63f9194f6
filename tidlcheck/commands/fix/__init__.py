"""`tidlcheck fix`."""
