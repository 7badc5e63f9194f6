"""Writes the picture in Graphviz's language."""

import html
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence

import graphviz

from tidlcheck.base import bounds
from tidlcheck.base.files import shareable_path
from tidlcheck.base.words import counted, dims, printable, shortened, some, two_digits
from tidlcheck.estimate.objective import time_of
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.finding import Finding
from tidlcheck.formats import phrases, timing
from tidlcheck.formats.picture.boxes import Box, Folding
from tidlcheck.formats.picture.edges import too_costly
from tidlcheck.model.graph import Node
from tidlcheck.targets.catalogue import catalogue

# TI's colours for subgraphs 0 to 15, and for the CPU.
_COLOURS = (
    *("#375588", "#338533", "#4B1616", "#209070", "#30C0D0", "#B07320", "#DC143C", "#802C4C"),
    *("#804000", "#9932CC", "#6495ED", "#B0C4DE", "#778899", "#87CEEB", "#007F9F", "#5499C7"),
)
_CPU = "#707070"
_MARKS = {"error": "#D00000", "warning": "#F09000", "note": "#000000"}
_FONT = "Helvetica,Arial,sans-serif"
_MOST_IN_LEGEND = 12
_MOST_ENDS = 12
_LEAST_SHARE_SHOWN = 0.02
_QUICK_LAYOUT_ABOVE = 300


def _plain(*lines: str) -> str:
    """Lines for a quoted label, in which Graphviz would act on backslashes and entities."""
    text = "\\n".join(graphviz.escape(printable(line)).replace("&", "&amp;") for line in lines)
    return str(graphviz.nohtml(text))


def _tip(*lines: str) -> str:
    """Escapes a tooltip, whose escapes Graphviz undoes twice."""
    return _plain(*(graphviz.escape(printable(line)) for line in lines))


def _markup(text: str) -> str:
    return html.escape(printable(text)).replace("\\", "\\\\")


def _colour(subgraph: int | None) -> str:
    return _CPU if subgraph is None else _COLOURS[subgraph % len(_COLOURS)]


def _ink(fill: str) -> str:
    red, green, blue = bytes.fromhex(fill[1:])
    return "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else "white"


def _remark_on(left_out: int) -> list[str]:
    return (
        [f"<B>Simplified: {counted(left_out, 'long connection')} left out.</B>"] if left_out else []
    )


def _labelled(dot: graphviz.Digraph, rows: Sequence[str]) -> str:
    if rows:
        cells = "".join(f'<TR><TD ALIGN="LEFT">{row}</TD></TR>' for row in (*rows, " "))
        table = f'<TABLE BORDER="0" CELLPADDING="1" CELLSPACING="1">{cells}</TABLE>'
        dot.attr(label=f'<<FONT POINT-SIZE="10">{table}</FONT>>', labelloc="t")
    return str(dot.source)


class Drawing:
    def __init__(self, analysis: Analysis, *, has_crashed: bool = False) -> None:
        """An outline has one box for each subgraph and one for the CPU, so it is always quick."""
        self._analysis = analysis
        self._graph = analysis.graph
        self._folding = Folding(analysis)
        self._has_crashed = has_crashed
        self.boxes = [] if has_crashed else self._folding.boxes()
        self._outline = has_crashed or len(self.boxes) > bounds.MAX_LAID_OUT_BOXES
        if self._outline:
            self.boxes = self._folding.by_side()

    def whole(self, *, with_legend: bool) -> str:
        dot = self._draw(self.boxes)
        left_out = self._add_edges(dot, self.boxes)
        remarks = _remark_on(left_out)
        if self._outline:
            why = "Graphviz crashed on it" if self._has_crashed else "The graph has too many parts"
            remarks.append(f"{why}, so this is only its outline.")
        return _labelled(dot, [*self._legend(), *remarks] if with_legend else remarks)

    def opened(self, run: Box) -> str:
        """The nodes of one folded run."""
        boxes = [Box((node,)) for node in run.nodes]
        dot = self._draw(boxes)
        if self._has_crashed or len(boxes) > bounds.MAX_LAID_OUT_BOXES:
            dot.attr(layout="osage")  # rows of boxes, in linear time
            return _labelled(dot, ["The connections are left out."])
        left_out = self._add_edges(dot, boxes)
        self._add_neighbours(dot, run)
        return _labelled(dot, _remark_on(left_out))

    def _add_neighbours(self, dot: graphviz.Digraph, run: Box) -> None:
        """The nodes outside a run that feed it or read from it."""
        graph = self._graph
        inside = set(run.nodes)
        for kind, neighbours in (("from", graph.feeders), ("to", graph.readers)):
            links: dict[Node, list[Node]] = {}
            for node in run.nodes:
                for other in (other for other in neighbours(node) if other not in inside):
                    links.setdefault(other, []).append(node)
            for other, nodes in list(links.items())[:_MOST_ENDS]:
                name = f"{kind}{other.index}"
                subgraph = self._analysis.subgraph_of(other)
                side = "the CPU" if subgraph is None else f"C7x #{subgraph}"
                label = _plain(f"{kind} {other.index}:{shortened(other.op, 40)}", f"on {side}")
                dot.node(
                    name, label, id=name, style="dashed", tooltip=_tip(graph.title(other, 200))
                )
                # One line each, since many long ones take Graphviz minutes.
                ends = (
                    (name, Box((nodes[0],)).id) if kind == "from" else (Box((nodes[-1],)).id, name)
                )
                more = (
                    f" and to {len(nodes) - 1} more"
                    if kind == "from"
                    else f" and from {len(nodes) - 1} more"
                )
                dot.edge(*ends, style="dotted", label=more if nodes[1:] else None)

    def _draw(self, boxes: Sequence[Box]) -> graphviz.Digraph:
        dot = graphviz.Digraph("partition")
        dot.graph_attr.update(ranksep="0.25", nodesep="0.25", pad="0.3", tooltip=" ")
        dot.node_attr.update(shape="box", style="rounded,filled", fontsize="10", height="0.12")
        dot.edge_attr.update(penwidth="0.7", arrowhead="vee", arrowsize="0.5", fontsize="9")
        for attributes in (dot.graph_attr, dot.node_attr, dot.edge_attr):
            attributes["fontname"] = _FONT
        dot.attr(newrank="true")  # the older ranking fails on clusters that feed each other
        if len(boxes) > _QUICK_LAYOUT_ABOVE:
            dot.attr(nslimit="0.2", mclimit="0.2", splines="line")
        sides: dict[int | None, list[Box]] = {}
        for box in boxes:
            sides.setdefault(self._analysis.subgraph_of(box.nodes[0]), []).append(box)
        for box in sides.pop(None, []):
            self._add_box(dot, box)
        for index, members in sides.items():
            with dot.subgraph(name=f"cluster_{index}") as cluster:
                cluster.attr(label=f"C7x #{index}", labeljust="l", labelloc="t", fontsize="10")
                cluster.attr(style="rounded", penwidth="2", color=_colour(index))
                for box in members:
                    self._add_box(cluster, box)
        return dot

    def _add_box(self, dot: graphviz.Digraph, box: Box) -> None:
        first = box.nodes[0]
        subgraph = self._analysis.subgraph_of(first)
        findings = list(
            dict.fromkeys(f for n in box.nodes for f in self._folding.marks.get(n.index, ()))
        )
        look = {"fillcolor": _colour(subgraph), "fontcolor": _ink(_colour(subgraph))}
        if subgraph is None:  # square corners tell the CPU apart without colour
            look["style"] = "filled"
        if findings and findings[0].severity != "note":
            look |= {"color": _MARKS[findings[0].severity], "penwidth": "3"}
        if box.is_run:
            look |= {"shape": "box3d", "style": "filled"}
        lines = self._run_lines(box) if box.is_run else self._node_lines(first, findings)
        lines[0] = ("CPU  " if subgraph is None else "") + lines[0]
        if any(node.index in self._analysis.uncertain_nodes for node in box.nodes):
            lines[0] += " (uncertain)"
        lines[1:1] = [f"[{self.number(finding)}] {finding.rule}" for finding in findings[:3]]
        lines += self._time_lines(box)
        dot.node(box.id, _plain(*lines), id=box.id, tooltip=_tip(*self._tooltip(box)), **look)

    def _time_lines(self, box: Box) -> list[str]:
        """A bar with a block for every twentieth of the model's time."""
        tally = self._analysis.tally
        ms = time_of(box.nodes, tally)
        if not tally.ms or ms < _LEAST_SHARE_SHOWN * tally.ms:
            return []
        bar = "\N{BLACK SQUARE}" * max(1, round(20 * ms / tally.ms))
        return [f"{bar} {two_digits(ms)} ms, {timing.share(ms, tally.latency)}"]

    def number(self, finding: Finding) -> int | None:
        marked = self._folding.marked
        return marked.index(finding) + 1 if finding in marked else None

    def _node_lines(self, node: Node, findings: Sequence[Finding]) -> list[str]:
        lines = [f"{node.index}:{shortened(node.op, 40)}"]
        if findings and self._graph.title(node) == node.label:  # the report knows it by that
            lines[0] += f"  {shortened(node.label, 28)}"
        reasons = self._analysis.partition.verdicts[node.index].reasons
        own_cause = reasons and any(finding.rule == reasons[0].rule for finding in findings)
        if own_cause and catalogue()[reasons[0].rule].subject not in (
            "grouping",
            "tensor",
            "operator",
        ):
            lines += textwrap.wrap(reasons[0].text.partition(";")[0].rstrip("."), 44, max_lines=2)
        if stages := self._analysis.stages.get(node.index):
            lines.append("in stages: " + ", ".join(f"{stage:g}x" for stage in stages))
        if node.index in self._analysis.partition.context.detector.absorbed and not reasons:
            lines.append("in the detection layer")
        return lines

    def _run_lines(self, box: Box) -> list[str]:
        common = Counter(shortened(node.op, 24) for node in box.nodes).most_common()
        absorbed = self._analysis.partition.context.detector.absorbed
        note = (
            ["in the detection layer"] if all(node.index in absorbed for node in box.nodes) else []
        )
        kinds = ", ".join(f"{count} {op}" for op, count in common[:3]) + (
            ", ..." if len(common) > 3 else ""
        )
        return [counted(len(box.nodes), "node"), kinds, *self._module_span(box), *note]

    def _module_span(self, box: Box) -> list[str]:
        """Where in the user's code a run begins and ends."""
        modules = [node.source.module for node in box.nodes if node.source.module]
        ends = dict.fromkeys(shortened(name, 22) for name in modules[:1] + modules[-1:])
        return [" to ".join(ends)] if ends and self._graph.exporter else []

    def _tooltip(self, box: Box) -> list[str]:
        names = some([self._graph.title(node, 200) for node in box.nodes])
        reasons = self._analysis.partition.verdicts[box.nodes[0].index].reasons
        return [
            f"Name : {names}",
            *(f"Info : {shortened(reason.text, 600)}" for reason in reasons[:1]),
        ]

    def _add_edges(self, dot: graphviz.Digraph, boxes: Sequence[Box]) -> int:
        """Adds the edges, and gives the number that were left out."""
        graph = self._graph
        side = self._analysis.subgraph_of
        box_of = {node.index: box for box in boxes for node in box.nodes}
        edges: dict[tuple[str, str], dict[str, str]] = {}  # with the shapes that cross on each
        ends: dict[str, str] = {}
        for node in (node for box in boxes for node in box.nodes):
            sink = box_of[node.index].id
            for name in (*node.inputs, *node.captured):
                feeder = graph.producers.get(name)
                if feeder is None and name in graph.fed_inputs:
                    edges.setdefault((self._end(dot, "Input", name, ends), sink), {})
                elif feeder and feeder.index in box_of and box_of[feeder.index].id != sink:
                    shapes = edges.setdefault((box_of[feeder.index].id, sink), {})
                    if side(feeder) != side(node):
                        shapes[name] = dims(graph.tensors[name].shape)
            for name in (name for name in node.outputs if name in graph.output_set):
                edges.setdefault((sink, self._end(dot, "Output", name, ends)), {})
        left_out = set() if self._outline else too_costly(edges)
        for (source, sink), shapes in edges.items():
            if (source, sink) in left_out:
                continue
            if shapes and len(boxes) <= _QUICK_LAYOUT_ABOVE:
                label = _plain(" " + some(list(shapes.values()), 2) + self._crossing_time(shapes))
                dot.edge(
                    source,
                    sink,
                    label=label,
                    style="dashed",
                    penwidth="1.5",
                    tooltip=_tip(some(list(shapes))),
                )
            else:
                dot.edge(source, sink, style="dashed" if shapes else None)
        return len(left_out)

    def _crossing_time(self, tensors: Collection[str]) -> str:
        tally = self._analysis.tally
        ms = sum(cost.ms for cost in tally.latency.costs if cost.tensor in tensors)
        return f", {two_digits(ms)} ms" if tally.ms and ms >= _LEAST_SHARE_SHOWN * tally.ms else ""

    def _end(self, dot: graphviz.Digraph, kind: str, name: str, ends: dict[str, str]) -> str:
        """The black box of an input or an output; past the first dozen, they share one."""
        if name not in ends:
            tensor = self._graph.tensors[name]
            own = sum(end.startswith(kind) for end in ends.values()) < _MOST_ENDS
            ends[name] = f"{kind}{len(ends)}" if own else f"more_{kind}s"
            title = f"{kind} {shortened(name, 32)}"
            label = _plain(title, dims(tensor.shape)) if own else f"More {kind.lower()}s"
            dot.node(ends[name], label, fillcolor="black", fontcolor="white", id=ends[name])
        return ends[name]

    def _legend(self) -> list[str]:
        analysis = self._analysis
        rows = [
            f'<B><FONT POINT-SIZE="14">{_markup(shortened(shareable_path(analysis.path), 80))}</FONT></B>',
            *map(_markup, textwrap.wrap(phrases.target_line(analysis.target), 100)),
            f"<B>{_markup(phrases.verdict(analysis))}</B>",
            *map(_markup, textwrap.wrap(timing.time_line(analysis.tally), 100)),
        ]
        marked = self._folding.marked
        for number, finding in enumerate(marked[:_MOST_IN_LEGEND], start=1):
            title = shortened(phrases.title(finding), 110)
            rows.append(_markup(f"[{number}] {finding.severity} {finding.rule}: {title}"))
        if len(marked) > _MOST_IN_LEGEND:
            rows.append(f"and {counted(len(marked) - _MOST_IN_LEGEND, 'more finding')}")
        rows += [
            "<I>Rounded, in a frame: a C7x subgraph. Grey and square: on the CPU. Stacked: a folded run.</I>",
            "<I>Dashed: data crosses between the C7x and the CPU. Thick outline: a finding. Bar: estimated time.</I>",
        ]
        return rows
