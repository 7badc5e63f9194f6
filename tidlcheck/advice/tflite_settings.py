"""The settings under which TIDL computes a TFLite file rightly."""

from collections.abc import Iterator

from tidlcheck.advice.options import Options, under
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.targets.options import CONVERSIONS, DENIED_OPERATORS, SCALE_TYPE

# The rules that other settings, or else a float file, cure.
OF_INTEGERS = (
    "compile.range-missing",
    "values.input-never-negative",
    "values.input-zero-point",
    "values.integer-constant",
    "values.output-scale",
    "values.prequantized-layer",
    "values.quantize-node",
    "values.reshape-zero-point",
)
_NUMBERS = (SCALE_TYPE, CONVERSIONS)


def settings_for(analysis: Analysis) -> Options:
    """What to add to the user's options: those with the fewest faults, and the nearest to theirs."""
    given = analysis.target.options
    if not analysis.graph.is_8_bit:
        return float_settings(analysis)

    def rank(options: Options) -> tuple[int, int, int]:
        found = under(analysis, options)
        overruled = sum(given.text(name) not in ("", str(options[name])) for name in _NUMBERS)
        return sum(len(f.nodes) for f in integer_faults(found)), overruled, found.tally.subgraphs

    if all(map(given.text, _NUMBERS)) and not integer_faults(analysis):
        return {}
    best = min(_recorded_settings(analysis), key=rank)
    return {name: value for name, value in best.items() if given.text(name) != str(value)}


def float_settings(analysis: Analysis) -> Options:
    given = analysis.target.options
    calibrating = {SCALE_TYPE: 0} if given.number(SCALE_TYPE) == 3 else {}
    return {
        **calibrating,
        **({CONVERSIONS: 3} if calibrating or not given.text(CONVERSIONS) else {}),
    }


def integer_faults(analysis: Analysis) -> list[Finding]:
    """On a release that was not recorded they are notes, and are avoided all the same."""
    return [finding for finding in analysis.findings if finding.rule in OF_INTEGERS]


def needs_float(analysis: Analysis) -> bool:
    """Whether no settings make a quantised file right, but its float form may be."""
    graph = analysis.graph
    if not (graph.is_8_bit or graph.has_quantised_weights):
        return False
    from tidlcheck.advice.rewrites.choosing import rewrites_for
    from tidlcheck.model.tflite.dequantising import can_dequantise

    if not can_dequantise(graph):
        return False
    best = under(analysis, settings_for(analysis))
    # The pass that feeds a later subgraph runs in float, and so loses the zero points.
    is_fed_wrongly = (
        graph.is_8_bit and best.tally.subgraphs > 1 and best.partition.offload.is_calibrated
    )
    faults = best.serious_faults
    is_rewritable = any(rewrites_for([f.rule], node.op) for f in faults for node in f.nodes)
    others = ("tflite.op-version", "values.calibration-rank")
    return (
        bool(integer_faults(best))
        or is_fed_wrongly
        or is_rewritable
        or any(f.rule in others for f in faults)
    )


def _recorded_settings(analysis: Analysis) -> Iterator[Options]:
    """The file's own scales come first, since calibrating loses some 10 dB more."""
    target, graph = analysis.target, analysis.graph
    if target.has_scale_type_3:
        yield {SCALE_TYPE: 3, CONVERSIONS: 0}
    converting = (node for node in graph.nodes if node.op in ("QUANTIZE", "DEQUANTIZE"))
    codes = [str(node.code) for node in converting if node.index in graph.data_nodes]
    listed = dict.fromkeys((*analysis.partition.context.listed(DENIED_OPERATORS), *codes))
    denial = {DENIED_OPERATORS: ",".join(listed)} if codes else {}
    yield {SCALE_TYPE: 0, CONVERSIONS: 1, **denial}
    if target.has_scale_type_4:
        yield {SCALE_TYPE: 4, CONVERSIONS: 3, **denial}
