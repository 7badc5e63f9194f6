"""The module and the line of PyTorch that made each node."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from onnx import GraphProto, ModelProto, NodeProto

from tidlcheck.model.graph import Exporter, Source

_SCOPES = "pkg.torch.onnx.name_scopes"
_NAMESPACE = "namespace"
_TRACE = "pkg.torch.onnx.stack_trace"
_MODULE = "tidlcheck.module"  # `fix` stores it where a new node's name no longer tells
_FRAME = re.compile(r'^[ \t]*File "([^"\n]{1,1000})", line ([0-9]{1,9})[^\n]*(?:\n {4}(.*))?', re.M)
_TORCHSCRIPT_FRAME = re.compile(r"^(.{1,1000}?)\(([0-9]{1,9})\): ()", re.M)
# A user's own folder may be called torch too, so what follows it must be PyTorch's.
_PYTORCH = re.compile(
    r"-packages/(torch|onnxscript)/|^<eval_with_key>"
    r"|(^|/)torch/(_\w+[./]|functional\.py|(nn|onnx|jit|fx|export|amp|ao|autograd|utils)/)"
)


def exporter_of(model: ModelProto) -> Exporter | None:
    keys = (entry.key for node in model.graph.node for entry in node.metadata_props[:])
    if not {_SCOPES, _NAMESPACE, _TRACE}.isdisjoint(keys):
        return "dynamo"
    return "torchscript" if model.producer_name == "pytorch" else None


def sources_of(rewritten: GraphProto, original: GraphProto) -> list[Source]:
    """The source of each node of a graph that was made from `original`."""
    if not any(n.metadata_props or n.doc_string or "/" in n.name for n in original.node):
        return [Source()] * len(rewritten.node)
    called = {(_source(node).module, *_operation(node)) for node in original.node}
    return [_first_call(node, called) for node in _originals(rewritten, original)]


def store_sources(rewritten: GraphProto, original: GraphProto) -> None:
    """Give each node the exporter's notes on the node that it came from."""
    for node, old in zip(rewritten.node, _originals(rewritten, original), strict=True):
        notes = _notes(old)
        own = _notes(node)
        for key in sorted(notes.keys() - own.keys()):
            node.metadata_props.add(key=key, value=notes[key])
        if not node.doc_string and isinstance(old.doc_string, str) and old.doc_string:
            node.doc_string = old.doc_string
        if (module := _source(old).module) != _source(node).module:
            node.metadata_props.add(key=_MODULE, value=module)


def _originals(rewritten: GraphProto, original: GraphProto) -> list[NodeProto]:
    """Each node's original, by name or else by output. A new node goes with the one that reads it."""
    names = Counter(node.name for node in original.node)
    by_name = {(n.name, n.op_type): n for n in original.node if n.name and names[n.name] == 1}
    by_output = {name: node for node in original.node for name in node.output if name}
    found = []
    for node in reversed(rewritten.node):
        outputs = (by_output[name] for name in node.output if name in by_output)
        old = by_name.get((node.name, node.op_type)) or next(outputs, node)
        found.append(old)
        for name in filter(None, node.input):
            by_output.setdefault(name, old)
    return found[::-1]


def _notes(node: NodeProto) -> Mapping[str, str]:
    """The node's metadata, without entries that are not UTF-8."""
    pairs = ((entry.key, entry.value) for entry in node.metadata_props[:])
    return {key: value for key, value in pairs if isinstance(key, str) and isinstance(value, str)}


def _operation(node: NodeProto) -> tuple[str, ...]:
    return (node.op_type, *node.input[1:])


def _first_call(node: NodeProto, called: Container[tuple[str, ...]]) -> Source:
    """The node's source, with the older exporter's relu_1, a second call, taken back to relu."""
    source = _source(node)
    again = re.fullmatch(r"(.+)_[0-9]+", source.module) if node.name.startswith("/") else None
    if again and (again[1].rpartition(".")[2].isdigit() or (again[1], *_operation(node)) in called):
        return replace(source, module=again[1])
    return source


def _source(node: NodeProto) -> Source:
    notes = _notes(node)
    module = _module(node, notes)
    for file, line, code in _frames_from_innermost(node, notes):
        if not _PYTORCH.search(file.replace("\\", "/")):
            return Source(module, file, int(line) or None, code.strip())
    return Source(module)


def _frames_from_innermost(node: NodeProto, notes: Mapping[str, str]) -> Iterator[tuple[str, ...]]:
    yield from reversed(_FRAME.findall(notes.get(_TRACE, "")))
    if isinstance(node.doc_string, str):  # the older exporter writes it with verbose=True
        yield from _TORCHSCRIPT_FRAME.findall(node.doc_string)


def _module(node: NodeProto, notes: Mapping[str, str]) -> str:
    """The node's module: the last entry but one in either of the exporter's lists."""
    if _MODULE in notes:
        return notes[_MODULE]
    scopes = re.findall("'([^']*)'", notes.get(_SCOPES, "")) or [
        scope.partition(":")[0] for scope in notes.get(_NAMESPACE, "").split("/") if ":" in scope
    ]
    return str(scopes[-2]) if len(scopes) > 1 else _module_in_name(node.name)


def _module_in_name(name: str) -> str:
    """The module in a name such as /layer1/layer1.0/conv1/Conv, which the older exporter writes."""
    path: list[str] = []
    for scope in filter(None, name.split("/")[:-1]):
        parts = scope.split(".")
        # A numbered child repeats the names of the containers that it is in.
        repeated = next((n for n in range(len(parts) - 1, 0, -1) if path[-n:] == parts[:n]), 0)
        path += parts[repeated:]
    return ".".join(path)
