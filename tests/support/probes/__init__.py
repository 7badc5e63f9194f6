"""Chooses the survey's probes among the rows' cases, and predicts their answers."""
