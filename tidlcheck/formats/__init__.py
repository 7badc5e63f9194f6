"""The report of a check in each format, and the phrases that all commands share."""
