"""What would help: what-ifs, options, rewrites and their PyTorch spelling."""
