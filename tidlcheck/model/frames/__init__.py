"""The pictures and arrays of `--inputs`."""
