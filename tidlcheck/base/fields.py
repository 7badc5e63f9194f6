"""Reads a table of a TOML or JSON file key by key, so that a slip names its file and place."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NoReturn, TypeVar, get_args, overload

from tidlcheck.base.words import did_you_mean, listed, shortened
from tidlcheck.errors import UsageError

T = TypeVar("T")
D = TypeVar("D")
_REQUIRED: Any = object()
_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "a table",
    list: "a list",
}


class _FieldError(UsageError):
    """An error whose message names its table already."""


class Fields:
    def __init__(self, table: object, where: str, keys: Collection[str]) -> None:
        self.where = where
        if not isinstance(table, Mapping):
            self.fail("a table is expected")
        self.table: Mapping[str, Any] = table
        for key in table:
            if key not in keys:
                hint = did_you_mean(str(key), keys) or f" (the keys are {listed(sorted(keys))})"
                self.fail(f"unknown key {key!r}{hint}")

    def __contains__(self, key: str) -> bool:
        return key in self.table

    def fail(self, problem: str) -> NoReturn:
        raise _FieldError(f"{self.where}: {problem}")

    @contextlib.contextmanager
    def errors_named(self) -> Iterator[None]:
        """Name this table in any error about its values."""
        try:
            yield
        except _FieldError:
            raise
        except UsageError as error:
            self.fail(str(error))

    @overload
    def get(self, key: str, kind: type[T]) -> T: ...
    @overload
    def get(self, key: str, kind: type[T], default: D) -> T | D: ...
    def get(self, key: str, kind: type[T], default: Any = _REQUIRED) -> Any:
        if key not in self.table:
            return self.fail(f"{key} is missing") if default is _REQUIRED else default
        return self._checked(key, self.table[key], kind)

    def many(self, key: str, kind: type[T]) -> tuple[T, ...]:
        """A list, which may be left out; one value stands for a list of one."""
        value = self.table.get(key, [])
        items = value if isinstance(value, list) else [value]
        return tuple(self._checked(key, item, kind) for item in items)

    def choice(self, key: str, choices: Collection[str], default: str = _REQUIRED) -> str:
        value = self.get(key, str, default)
        if key in self.table and value.strip().lower() not in choices:
            self.fail(f"{key} is {value!r}; it must be {listed(choices, 'or')}")
        return value.strip().lower()

    def literal(self, key: str, kind: Any) -> Any:
        """One of the values of a Literal type; the first is the default."""
        return self.choice(key, get_args(kind), get_args(kind)[0])

    def check_version(self, newest: int) -> None:
        version = self.get("version", int, newest)
        if not 1 <= version <= newest:
            self.fail(f"it is of version {version}, and this tidlcheck reads version {newest}")

    def _checked(self, key: str, value: Any, kind: type[T]) -> Any:
        if kind is object or type(value) is kind or (kind is float and type(value) is int):
            return value
        return self.fail(f"{key} must be {_KINDS[kind]}, not {shortened(repr(value), 60)}")
