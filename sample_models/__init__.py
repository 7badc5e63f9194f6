"""Small models to try tidlcheck on, and the builders that the tests and benchmarks share."""
