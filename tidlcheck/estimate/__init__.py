"""What a network costs in time and in accuracy."""
