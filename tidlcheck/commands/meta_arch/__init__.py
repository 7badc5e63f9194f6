"""`tidlcheck meta-arch`."""
