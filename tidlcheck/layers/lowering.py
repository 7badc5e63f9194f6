"""From a subgraph's nodes to its layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

from tidlcheck.fields import Fields
from tidlcheck.graph import Node
from tidlcheck.layers.affine import affine_steps
from tidlcheck.layers.layer import Kind, Layer
from tidlcheck.layers.patterns import Pattern, find_patterns
from tidlcheck.layers.resize import known_stages
from tidlcheck.layers.wiring import Wiring
from tidlcheck.targets.rule_files import rule_file


def layer_rule(name: str) -> Any:
    return rule_file("layers.toml")[name]


@cache
def _kinds() -> Mapping[str, Kind]:
    kinds = Fields(layer_rule("kinds"), "layers.toml, kinds", get_args(Kind))
    return {op: kind for kind in get_args(Kind) for op in kinds.many(kind, str)}


@dataclass(eq=False)
class _Group:
    kind: Kind
    main: Node
    nodes: list[Node] = field(default_factory=list)


def lower(wiring: Wiring) -> list[Layer]:
    """The layers in flow order. Nodes that vanish, or that work only on constants, are in none."""
    groups = _Grouper(wiring).groups()
    layers = [_layer(wiring, group) for group in groups]
    context = wiring.context
    absorbed = [node for node in wiring.subgraph.nodes if node.index in context.detector.absorbed]
    if absorbed:
        nodes = tuple(context.graph.in_order(absorbed))
        heads = tuple(map(wiring.source, context.detector.heads))
        made = {name for node in nodes for name in node.outputs}
        outputs = tuple(name for name in wiring.subgraph.outputs if name in made)
        layers.append(Layer("detection", nodes[-1], nodes, heads, outputs))
    return layers


def _layer(wiring: Wiring, group: _Group) -> Layer:
    nodes = wiring.context.graph.in_order(group.nodes)
    made = [name for node in reversed(nodes) for name in node.outputs if name]
    read = (wiring.source(v.tensor.name) for node in nodes for v in wiring.view(node).variables)
    inputs = tuple(name for name in dict.fromkeys(read) if name not in made)
    used = (n for n in made if wiring.leaves(n) or not set(wiring.readers(n)) <= set(nodes))
    if pad := wiring.folded_pad(group.main):
        nodes.insert(nodes.index(group.main), pad)
    return Layer(group.kind, group.main, tuple(nodes), inputs, tuple(used) or tuple(made[:1]))


class _Grouper:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._group_of: dict[Node, _Group] = {}

    def groups(self) -> list[_Group]:
        wiring = self._wiring
        for pattern in find_patterns(wiring):
            self._join(_Group(_pattern_kind(pattern), pattern.nodes[-1]), *pattern.nodes)
        for step in list(affine_steps(wiring, set(self._group_of))):
            host = step.merged_into or step.folded_into
            self._join(self._own(host) if host else _Group("affine", step.nodes[0]), *step.nodes)
        for node in wiring.nodes:
            if node not in self._group_of and wiring.view(node).variables:
                self._join(self._host(node) or self._own(node), node)
        # A layer's place is that of its last node, when all that it reads is there.
        backwards = (self._group_of[n] for n in reversed(wiring.nodes) if n in self._group_of)
        return list(dict.fromkeys(backwards))[::-1]

    def _join(self, group: _Group, *nodes: Node) -> None:
        for node in nodes:
            if self._group_of.setdefault(node, group) is group and node not in group.nodes:
                group.nodes.append(node)

    def _own(self, node: Node) -> _Group:
        if node not in self._group_of:
            kind = _kinds().get(node.op, "other")
            if kind == "resize" and known_stages(self._wiring.view(node)) == [1]:
                kind = "reshape"
            self._join(_Group(kind, node), node)
        return self._group_of[node]

    def _host(self, node: Node) -> _Group | None:
        """The layer before the node, if the node merges into it."""
        wiring = self._wiring
        if node.op in ("Mul", "MUL"):
            for gate in (wiring.producer(name, "Sigmoid", "LOGISTIC") for name in node.inputs):
                gates_itself = gate and wiring.data(gate) in map(wiring.source, node.inputs)
                if gate and gates_itself and wiring.only_use(gate) is node:  # SiLU
                    return self._group_of.get(gate)
        feeder = wiring.sole_feeder(node)
        group = self._group_of.get(feeder) if feeder else None
        if feeder is None or group is None or feeder.op in layer_rule("activations"):
            return None
        if node.op in layer_rule("activations"):
            return group if group.kind in layer_rule("take-activations") else None
        return group if self._is_merged_bias(node, feeder) else None

    def _is_merged_bias(self, node: Node, feeder: Node) -> bool:
        target, constants = self._wiring.context.target, self._wiring.view(node).constants
        return (
            (feeder.op, node.op) == ("MatMul", "Add")
            and target.options.number("quantization_scale_type") == 4
            and target.chip.asymmetric
            and bool(self._wiring.view(feeder).constants)
            and [len(constant.listed_shape) for constant in constants] == [1]
        )


def _pattern_kind(pattern: Pattern) -> Kind:
    if pattern.kind != "fused":
        return "layernorm" if pattern.kind == "layernorm" else "table"
    kinds = {_kinds().get(node.op, "other") for node in pattern.nodes}
    if kinds <= {"reshape", "copy", "concat"}:
        return "copy"
    return "table" if "table" in kinds else "other"
