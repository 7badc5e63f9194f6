"""Reads the rows in rules/, and applies them through facts."""
