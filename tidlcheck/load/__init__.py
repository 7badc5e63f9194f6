"""Turns files into values: models, meta-architecture files, TI's configs and artifacts."""
