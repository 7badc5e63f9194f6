"""The time of one inference."""
