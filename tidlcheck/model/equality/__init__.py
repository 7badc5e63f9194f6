"""Tests that a changed model computes what the original does."""
