"""Decides which nodes TIDL accepts, and how it groups them; one policy for each runtime."""
