"""Finds the rules/ folder: inside the package when installed, beside it in a checkout."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from tidlcheck.base.files import read_toml

_PACKAGE = Path(__file__).parent.parent
RULES = _PACKAGE / "rules" if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent / "rules"


@cache
def rule_file(name: str) -> Mapping[str, Any]:
    return read_toml(RULES / name)


def table(name: str) -> Any:
    """An entry of rules/tables.toml."""
    return rule_file("tables.toml")[name]
