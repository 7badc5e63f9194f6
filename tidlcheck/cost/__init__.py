"""What a result costs, and how two results compare."""
