"""For each rewrite, random models that it should fix.

A case builds on its dice, and may set the release and the optimisation level to fix it for.
"""

from rewrite_cases import arithmetic, layout, merges, quantised, windows
from rewrite_cases.dice import CASES, EDGES, Dice

__all__ = ["CASES", "EDGES", "Dice", "arithmetic", "layout", "merges", "quantised", "windows"]
