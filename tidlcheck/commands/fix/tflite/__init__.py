"""What `fix` does to a TFLite model, beside the search."""
