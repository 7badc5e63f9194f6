"""Predicts which nodes of a model TI's TIDL compiler runs on the C7x, and why.

The names in `__all__` are the whole public interface; every submodule is private.
"""

from tidlcheck.api import FixResult, Report, check, fix
from tidlcheck.errors import ModelError, TidlcheckError, UsageError
from tidlcheck.version import __version__

__all__ = [
    "FixResult",
    "ModelError",
    "Report",
    "TidlcheckError",
    "UsageError",
    "__version__",
    "check",
    "fix",
]
