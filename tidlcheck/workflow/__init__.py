"""What a team puts around the check: settings, TI's configs, gates and baselines."""
