"""What the user's lists and the team's rule file say of a node."""

from tidlcheck.model.graph import Graph, Node
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.options import ALLOW_LIST, leading_integer
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.views import NodeView
from tidlcheck.tidl.rulebook.judge import Verdict, judge, refusal, stop


class Lists:
    def __init__(self, graph: Graph, target: Target) -> None:
        def items(name: str) -> set[str]:
            return set(target.options.items(name, graph.format))

        self._target = target
        self._is_tflite = graph.format == "tflite"
        self.allowed = items(ALLOW_LIST)
        self.denied_names = items("deny_list:layer_name") | _in_ranges(graph, target)
        self.denied_types = items("deny_list:layer_type")
        self._denied_plainly = items("deny_list")
        if self._is_tflite:  # read as numbers; a name denies nothing
            numbers = (item for item in self._denied_plainly if item.lstrip("+-")[:1].isdigit())
            self._denied_plainly = {str(leading_integer(item)) for item in numbers}

    def verdict(self, node: Node) -> Verdict | None:
        if self.allowed and node.label not in self.allowed:
            if self._is_tflite and node.op != "ADD":
                text = "For a node that is not on the allow list, the delegate crashes unless it is an ADD."
                reason = stop(self._target, "option.allow-list-crash", text)
                return Verdict((reason,), reason.uncertain)
            return refusal("option.not-allowed", f"{ALLOW_LIST} does not name it.")
        kind = str(node.code) if self._is_tflite else node.op
        if kind in self.denied_types or kind in self._denied_plainly:
            return refusal("option.denied", f"{node.op} is on the deny list.")
        if node.label in self.denied_names:
            return refusal("option.denied", "Its name is on the deny list.")
        return None


def _in_ranges(graph: Graph, target: Target) -> set[str]:
    """The labels from each start node to its end node, which TI's runner puts on the deny list."""

    def named(name: str) -> list[Node]:
        return [node for node in graph.nodes if name == node.name or name in node.outputs]

    labels = set()
    for start, end in target.denied_ranges:
        between = graph.downstream(named(start))
        if end is not None:
            between &= graph.upstream(named(end))
        labels |= {graph.nodes[index].label for index in between}
    return labels


def by_the_rules(node: NodeView) -> Verdict:
    """The rows' verdict, unless the team knows better."""
    team = node.target.team
    op = node.node.op
    if op.lower() in team.refused:
        return refusal("team.refused", team.refused[op.lower()] or f"Your rule file refuses {op}.")
    verdict = judge(node)
    if op.lower() in team.accepted:
        # Accepting an operator says nothing of its tensors.
        return Verdict(tuple(r for r in verdict.reasons if catalogue()[r.rule].subject == "tensor"))
    return verdict


def before_all(node: NodeView) -> Verdict | None:
    """The verdict that no list or pattern overrules, if there is one."""
    if not node.target.chip.cores:
        return refusal("chip.no-accelerator", f"The {node.target.chip_name} has no C7x.")
    verdict = judge(node, ("graph",))
    return verdict if verdict.reasons else None
