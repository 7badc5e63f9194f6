"""From a checked model to its compile: the cut at a detector's heads, and the compile script."""
