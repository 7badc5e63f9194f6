"""The user's files: a model's graph in either format, and the frames that it runs on."""
