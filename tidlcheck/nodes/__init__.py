"""How TIDL reads a node: its operands, axes, kernel, padding and ratios."""
