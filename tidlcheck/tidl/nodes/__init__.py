"""How TIDL reads one node: its operands, axes, kernel, padding and ratios."""
