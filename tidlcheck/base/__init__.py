"""Plumbing that knows nothing of TIDL: files, limits on input, wording, the helper process."""
