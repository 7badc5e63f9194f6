"""What a team puts around the check: settings, gates, baselines, comparisons and verification."""
