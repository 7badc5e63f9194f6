"""What a user's own tools answered to our probes, and what follows from it."""
