"""Compares an analysis with another export, with a baseline, or with a real compile."""
