"""Reads the log of a compile, or of a board."""
