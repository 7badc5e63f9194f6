"""What is wrong with a partition, and the verdict."""
