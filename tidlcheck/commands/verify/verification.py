"""Holds a prediction against the artifacts of a real compile."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tidlcheck.base.words import counted, some
from tidlcheck.commands.verify.artifacts import Artifacts
from tidlcheck.commands.verify.memory_plan import read_plans
from tidlcheck.estimate.memory import Need, demands
from tidlcheck.findings.analysis import Analysis
from tidlcheck.findings.memory import in_words
from tidlcheck.model.graph import Node
from tidlcheck.targets.options import leading_integer
from tidlcheck.targets.releases import find_release
from tidlcheck.targets.stamps import stamp_in_words, stamps_of_build, versions_with

_MERGED_ON_FINISHING = "advanced_options:enable_rt_multi_subgraph_support"


class Difference(NamedTuple):
    node: Node
    predicted: int | None  # the subgraph
    compiled: int | None


class Verification(NamedTuple):
    analysis: Analysis
    artifacts: Artifacts
    other_graph: str | None  # how the compiler's graph differs from ours, if it does
    differences: Sequence[Difference]
    plans: Sequence[Need]  # as far as the compile left them

    @property
    def agrees(self) -> bool:
        return not self.other_graph and not self.differences

    @property
    def obstacles(self) -> dict[str, str]:
        """Why the board that the target names cannot run the artifacts: in a word, and in full."""
        artifacts = self.artifacts
        target = self.analysis.target
        found = {}
        if not artifacts.is_finished:
            networks = counted(len(artifacts.subgraphs), "network")
            found["unfinished"] = (
                f"the folder holds {len(artifacts.networks):,} of {networks}, so no board can run it. Mostly, "
                "fewer frames were run than calibration_frames; a file in tempDir is no result."
            )
        if target.is_for_pc or any(network.is_float for network in artifacts.networks):
            found["float"] = "it has 32 bits, which only a PC emulates, so no board can run it."
        elif any(network.lacks_memory_plan for network in artifacts.networks):
            found["unplanned"] = "the network compiler planned no memory, so no board can run it."
        for demand in demands(target, self.plans):
            if demand.least > demand.size:
                found["too large"] = f"by its own plan. {in_words(demand, len(self.plans))}"
        # Stamps differ within a release too, but only an SDK tells the very build.
        of_board = stamps_of_build(target.version) if target.sdk else []
        for stamp in artifacts.stamps:
            releases = {find_release(version)[0].id for version in versions_with(stamp)}
            is_other_build = bool(of_board) and stamp not in of_board
            if is_other_build or (releases and target.named.id not in releases):
                found["mismatch"] = (
                    f"compiled by {stamp_in_words(stamp)}; a board of {target.version} would refuse these artifacts."
                )
        return found


def verify(analysis: Analysis, artifacts: Artifacts) -> Verification:
    nodes = analysis.graph.nodes
    indices, other_graph = _compilers_indices(nodes, artifacts)
    compiled = {
        index: place for place, members in enumerate(artifacts.subgraphs) for index in members
    }
    # With this option a finished compile rewrites the file as one subgraph, if no node is on the CPU.
    merges = leading_integer(str(analysis.target.given_options.get(_MERGED_ON_FINISHING, "")))
    merged = merges == 1 and len(artifacts.subgraphs) == 1 and not analysis.tally.cpu_nodes
    differences = []
    for node, index in indices.items():
        predicted = 0 if merged else analysis.subgraph_of(node)
        if predicted != compiled.get(index):
            differences.append(Difference(node, predicted, compiled.get(index)))
    # A node on the wrong side explains most of the renumbering that follows it.
    differences.sort(key=lambda d: (d.predicted is None) == (d.compiled is None))
    outputs = max((len(each.outputs) for each in analysis.partition.subgraphs), default=1)
    plans = read_plans(artifacts.folder, outputs)
    return Verification(analysis, artifacts, other_graph, differences, plans)


def _compilers_indices(
    nodes: Sequence[Node], artifacts: Artifacts
) -> tuple[dict[Node, int], str | None]:
    ours = [(node.label.strip(), node.op) for node in nodes]
    theirs = {identity: index for index, identity in artifacts.nodes.items()}
    if artifacts.nodes and list(artifacts.nodes.values()) != ours:
        indices = {
            node: theirs[key] for node, key in zip(nodes, ours, strict=True) if key in theirs
        }
        only_theirs = Counter(artifacts.nodes.values()) - Counter(ours)
        only_ours = Counter(ours) - Counter(artifacts.nodes.values())
        parts = [
            f"only {who} has {some([f'{label} ({op})' for label, op in extra])}"
            for who, extra in (("the compile", only_theirs), ("the prediction", only_ours))
            if extra
        ]
        return indices, "; ".join(parts) or None
    highest = max((index for members in artifacts.subgraphs for index in members), default=-1)
    if artifacts.node_count not in (None, len(nodes)) or highest >= len(nodes):
        seen = artifacts.node_count or f"at least {highest + 1}"
        return {}, f"the compile saw {seen} nodes, and the prediction {counted(len(nodes), 'node')}"
    return {node: node.index for node in nodes}, None
