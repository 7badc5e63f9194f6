"""The import's merges. Each is a function from a network to a network; imported.py has their order."""
