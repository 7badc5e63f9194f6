"""Predicts which nodes of a model TI's TIDL compiler runs on the C7x, and why.

The names in `__all__` are the whole public interface; every submodule is private.
"""

from tidlcheck.api import Report, check
from tidlcheck.errors import ModelError, TidlcheckError, UsageError
from tidlcheck.version import __version__

__all__ = ["ModelError", "Report", "TidlcheckError", "UsageError", "__version__", "check"]
