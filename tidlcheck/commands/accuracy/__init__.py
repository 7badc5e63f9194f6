"""`tidlcheck accuracy`."""
