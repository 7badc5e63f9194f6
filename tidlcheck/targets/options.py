"""TI's compile options, read exactly as TIDL reads them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from tidlcheck.base.fields import Fields
from tidlcheck.base.terms import Format
from tidlcheck.targets.releases import Release, between
from tidlcheck.targets.rule_files import rule_file

META_ARCH_FILE = "object_detection:meta_layers_names_list"
META_ARCH_TYPE = "object_detection:meta_arch_type"
DENIED_NAMES = "deny_list:layer_name"
DENIED_OPERATORS = "deny_list"
DENY_LISTS = (DENIED_OPERATORS, "deny_list:layer_type", DENIED_NAMES)
ALLOW_LIST = "allow_list:layer_name"
CALIBRATION_FRAMES = "advanced_options:calibration_frames"
SCALE_TYPE = "advanced_options:quantization_scale_type"
PREQUANTIZED = "advanced_options:prequantized_model"
CONVERSIONS = "advanced_options:add_data_convert_ops"
CALIBRATION_PASSES = "advanced_options:calibration_iterations"
OUTPUTS_16BIT = "advanced_options:output_feature_16bit_names_list"
WEIGHTS_16BIT = "advanced_options:params_16bit_names_list"

_LEADING_INTEGER = re.compile(r"\s*([+-]?\d{1,18})", re.ASCII)


class Spec(NamedTuple):
    name: str
    kind: str
    default: int
    allowed: tuple[int, ...]
    allowed_by_cores: Mapping[str, list[int]]
    most: int | None
    checked: tuple[str, ...]
    releases: frozenset[str]
    also_in: tuple[str, ...]  # builds of other releases
    needs_cpu: bool  # so TIDL-RT lacks it


@cache
def specs() -> Mapping[str, Spec]:
    known = {}
    keys: tuple[str, ...] = (
        "kind",
        "default",
        "allowed",
        "allowed_by_cores",
        "most",
        "checked",
        "since",
    )
    keys += ("also_in", "needs_cpu")
    for name, entry in rule_file("options.toml")["option"].items():
        fields = Fields(entry, f"options.toml, {name}", keys)
        known[name] = Spec(
            name=name,
            kind=fields.choice("kind", ("number", "choice", "list", "integers", "text", "other")),
            default=fields.get("default", int, 0),
            allowed=fields.many("allowed", int),
            allowed_by_cores=fields.get("allowed_by_cores", dict, {}),
            most=fields.get("most", int, None),
            checked=fields.many("checked", str),
            releases=between(fields.get("since", str, None), None),
            also_in=fields.many("also_in", str),
            needs_cpu=fields.get("needs_cpu", bool, False),
        )
    return known


@cache
def full_names() -> Mapping[str, str]:
    """Each option by its name without the group: `num_cores` for `advanced_options:num_cores`."""
    return {re.sub("^(advanced_options|object_detection):", "", name): name for name in specs()}


@cache
def _spec_of(name: str) -> Spec:
    return specs()[full_names().get(name, name)]


def known_names() -> list[str]:
    return [*specs(), *rule_file("options.toml")["inert"]]


@dataclass(frozen=True)
class Options:
    """The options that were given. The accessors take a name with or without its group."""

    release: Release
    given: Mapping[str, object] = field(default_factory=dict)
    is_standalone: bool = False

    def exists(self, name: str) -> bool:
        """Whether the release, and its importer, have the option."""
        spec = specs().get(full_names().get(name, name))
        return spec is None or (
            self.release.id in spec.releases and not (spec.needs_cpu and self.is_standalone)
        )

    def text(self, name: str) -> str:
        name = _spec_of(name).name
        return str(self.given[name]) if name in self.given and self.exists(name) else ""

    def number(self, name: str) -> int:
        text = self.text(name)
        return leading_integer(text) if text else _spec_of(name).default

    def items(self, name: str, model_format: Format) -> tuple[str, ...]:
        pieces = filter(None, self.text(name).split(","))
        if model_format == "tflite":
            return tuple(piece.replace(" ", "") for piece in pieces)
        # TIDL erases spaces while it steps over them, so every second one of a run survives.
        halved = (re.sub(" ( ?)", r"\1", piece) for piece in pieces)
        return tuple(next(iter(piece.split()), "") for piece in halved)

    @property
    def firmware(self) -> str:
        return self.text("c7x_firmware_version") or self.release.firmware


def is_listable(name: str) -> bool:
    """Whether TIDL's lists can hold the name. They are split at commas, and lose white space."""
    return bool(re.fullmatch(r"[^,\s]+", name))


def leading_integer(text: str) -> int:
    match = _LEADING_INTEGER.match(text)
    return int(match[1]) if match else 0
