"""Which edit of a quantised model's pairs cures which finding."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from tidlcheck.findings.finding import Finding

if TYPE_CHECKING:  # a plain check reads this table, and does not import onnx
    from tidlcheck.model.onnx.editing.pairs import PairEditor


class PairEdit(NamedTuple):
    of: "Callable[[PairEditor], Callable[[str], None]]"
    operators: tuple[str, ...]  # that it surely cures
    summary: str


_REPEATING = PairEdit(
    lambda editor: editor.repeat_pair,
    ("Slice", "MaxPool"),
    "Repeated a pair across a node that only picks or moves values",
)
PAIR_EDITS: Mapping[str, PairEdit] = {
    "quantize.axis": PairEdit(
        lambda editor: editor.drop_axis,
        ("QuantizeLinear",),
        "Dropped the axis of a QuantizeLinear with one scale",
    ),
    "quantized.integer-boundary": PairEdit(
        lambda editor: editor.convert_input,
        ("DequantizeLinear",),
        "Turned an integer input into floats before its pair",
    ),
    "quantized.activation-lost": PairEdit(
        lambda editor: editor.activate_after_pair,
        ("Relu", "Clip"),
        "Put a Relu or a Clip behind its pair",
    ),
    "quantized.range-missing": _REPEATING,
    "quantized.calibration-zero-point": _REPEATING,
    "quantized.many-readers": PairEdit(
        lambda editor: editor.share_pair,
        ("QuantizeLinear",),
        "Put a Reshape between a pair and its readers",
    ),
}


def edits_for(findings: Iterable[Finding]) -> Iterator[tuple[Finding, PairEdit]]:
    """In the order of the table, since one edit may call for a later one."""
    findings = list(findings)
    for rule, edit in PAIR_EDITS.items():
        yield from ((finding, edit) for finding in findings if finding.rule == rule)
