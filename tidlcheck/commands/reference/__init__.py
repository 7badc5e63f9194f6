"""`tidlcheck rules`, `explain` and `targets`."""
