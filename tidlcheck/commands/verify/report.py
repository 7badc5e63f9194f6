"""What `tidlcheck verify` prints. A disagreement carries what a bug report needs, and no weights."""

from tidlcheck.base.words import counted, dims, shortened
from tidlcheck.commands.verify.verification import Difference, Verification
from tidlcheck.findings.analysis import Analysis
from tidlcheck.formats import json_report, phrases
from tidlcheck.formats.lines import Lines
from tidlcheck.targets.stamps import stamp_in_words
from tidlcheck.tidl.rulebook.conditions import wording

_MOST_DIFFERENCES = 10


def render(verification: Verification, hint: str | None, width: int | None) -> Lines:
    analysis = verification.analysis
    out = Lines(width)
    compiled = verification.artifacts.subgraphs
    out.add(phrases.header(analysis), style="bold")
    out.add()
    tally = analysis.tally
    counts = {
        "predicted": (tally.offloaded, tally.subgraphs),
        "compiled": (sum(map(len, compiled)), len(compiled)),
    }
    rows = ([name, *map(str, pair)] for name, pair in counts.items())
    out.table([["", "C7x nodes", "subgraphs"], *rows])
    out.add()
    _add_boards(out, verification)
    if plans := verification.plans:
        weights, maps = (
            ", ".join(f"{size:,.1f}" for size in sizes) for sizes in zip(*plans, strict=True)
        )
        text = f"the plan has {weights} MiB of weights, and {maps} MiB of feature maps in DDR."
        out.add(text, lead="memory:")
    if verification.agrees:
        text = f"all {counted(tally.nodes, 'node')} are where the compile put them."
        out.add(text, lead="agrees:", style="bold green")
        return out
    if verification.other_graph:
        out.add(
            f"the graphs differ: {verification.other_graph}.", lead="disagrees:", style="bold red"
        )
    if verification.differences:
        out.add(
            f"the compile put {counted(len(verification.differences), 'node')} elsewhere.",
            lead="disagrees:",
            style="bold red",
        )
    for difference in verification.differences[:_MOST_DIFFERENCES]:
        _add_difference(out, analysis, difference)
    out.add()
    out.add(
        hint
        or "Check that the model, the chip, --tidl and the options are the compile's. "
        "If so, please report this output; it holds no weights."
    )
    out.add(_setting(analysis), style="dim")
    return out


def _add_boards(out: Lines, verification: Verification) -> None:
    for word, obstacle in verification.obstacles.items():
        out.add(obstacle, lead=f"{word}:", style="bold red")
    for stamp in () if verification.obstacles else verification.artifacts.stamps:
        out.add(
            f"compiled by {stamp_in_words(stamp)}. Only a board with the firmware of that release, "
            "and the tools' chip, takes it.",
            lead="boards:",
        )


def _place(subgraph: int | None) -> str:
    return "the CPU" if subgraph is None else f"subgraph {subgraph}"


def _add_difference(out: Lines, analysis: Analysis, difference: Difference) -> None:
    graph = analysis.graph
    node = difference.node
    places = f"predicted {_place(difference.predicted)}, compiled {_place(difference.compiled)}"
    out.add()
    out.add(f"{graph.title(node)} ({node.op}): {places}", indent=2)
    if (difference.predicted is None) == (difference.compiled is None):
        return
    for reason in analysis.partition.verdicts[node.index].reasons:
        out.add(f"{reason.rule}: {reason.text}", indent=4)
    for heading, names in (("inputs", node.inputs), ("outputs", node.outputs)):
        tensors = (graph.tensors[name] for name in names if name)
        shapes = (f"{dims(t.shape)} {t.dtype}{(' stored' if t.stored else '')}" for t in tensors)
        out.add(f"{heading}: {shortened('; '.join(shapes), 400)}", indent=4)
    if node.attributes:
        pairs = (
            f"{name}={shortened(wording(value), 60)}" for name, value in node.attributes.items()
        )
        out.add(f"attributes: {'; '.join(pairs)}", indent=4)


def _setting(analysis: Analysis) -> str:
    graph = analysis.graph
    target = analysis.target
    parts = [f"{name} {version}" for name, version in json_report.versions().items()]
    if graph.runtime.has_ort_levels:
        parts += (f"opset {graph.opset}", f"IR {graph.ir_version}", f"ort-opt {target.ort_opt}")
    return ", ".join((*parts, f"options {dict(target.given_options)}"))
