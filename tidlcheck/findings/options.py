"""Options that stop the compile, and options that TIDL reads otherwise than they were meant."""

import re
from collections.abc import Iterator

from tidlcheck.base.words import did_you_mean, listed, nearest, shortened
from tidlcheck.targets import options as names
from tidlcheck.targets.options import Spec, specs
from tidlcheck.targets.releases import between, releases
from tidlcheck.targets.rule_files import rule_file
from tidlcheck.targets.target import Target
from tidlcheck.tidl.nodes.context import Context
from tidlcheck.tidl.partition.heads import is_detector
from tidlcheck.tidl.partition.results import Problem
from tidlcheck.tidl.rulebook.judge import Reason

_INTEGER = re.compile(r"\s*[+-]?\d+\s*", re.ASCII)
_NAME_LISTS = (names.DENIED_NAMES, names.ALLOW_LIST, "advanced_options:custom_layers_names_list")
_TYPE_LISTS = ("deny_list", "deny_list:layer_type")
_CORRECT_IT = "Correct the config."
# Looking for the nearest name takes a pass over the graph.
_MOST_HINTS = 5


def option_problems(context: Context) -> list[Problem]:
    graph = context.graph
    target = context.target
    reasons = [reason for name in target.given_options for reason in _check(name, context)]
    reasons += (Reason("option.misread", text, "warning", _CORRECT_IT) for text in target.slips)
    options = target.options
    denying = [name for name in names.DENY_LISTS if context.listed(name)]
    if denying and context.listed(names.ALLOW_LIST):
        text = f"{names.ALLOW_LIST} is given together with {listed(denying)}."
        reasons.append(Reason("option.conflict", text, "error"))
    if options.number("enable_custom_layers"):
        text = "enable_custom_layers hands each node to your own code first."
        reasons.append(Reason("option.custom-layers", text, "warning", uncertain=True))
    if options.text(names.META_ARCH_FILE) and not is_detector(graph, target):
        marks = [f"{name} = {value}" for name, value in graph.runtime.detector_options.items()]
        needed = listed(marks) if marks else f"{names.META_ARCH_TYPE} (--meta-arch-type)"
        text = (
            "TIDL does not take the model for a detector, and ignores the meta-architecture file."
        )
        reasons.append(Reason("option.misread", text, "warning", f"Also set {needed}."))
    return [Problem(reason) for reason in reasons]


def _check(name: str, context: Context) -> Iterator[Reason]:
    spec = specs().get(name)
    if spec is None:
        if name not in (*names.known_names(), *rule_file("options.toml")["customary"]):
            yield Reason(
                "option.unknown", f"{name} is no option of TIDL's{_hint(name)}.", "warning"
            )
    elif not context.target.options.exists(name):
        yield from _not_in_release(spec, context.target)
    elif wanted := _expectation_missed(spec, context):
        given = shortened(context.target.options.text(name), 60)
        yield Reason("option.invalid-value", f"{name} is '{given}'; TIDL takes {wanted}.", "error")
    else:
        yield from (Reason("option.misread", t, "warning") for t in _misreadings(spec, context))


def _not_in_release(spec: Spec, target: Target) -> Iterator[Reason]:
    if target.release.id in spec.releases:
        text = f"TIDL-RT has no CPU beside it, and so no {spec.name}."
        yield Reason("option.not-in-release", text, "note", "Remove the option.")
    elif target.version not in spec.also_in:
        order = list(releases())
        first = releases()[min(spec.releases, key=order.index)]
        is_just_before = order.index(first.id) == order.index(target.release.id) + 1
        is_documented = first.id in between(None, rule_file("options.toml")["documented_until"])
        text = f"{spec.name} exists from {first.version if first.first_patch else first.id}."
        yield Reason("option.not-in-release", text, "note", None, is_just_before and is_documented)


def _hint(name: str) -> str:
    known = names.known_names()
    bare = {full.rpartition(":")[2]: full for full in known}
    in_other_group = bare.get(name.rpartition(":")[2])
    close = in_other_group or nearest(name, known) or bare.get(nearest(name, bare) or "")
    return f" (did you mean {close}?)" if close else ""


def _expectation_missed(spec: Spec, context: Context) -> str | None:
    if context.graph.format not in spec.checked:
        return None
    options = context.target.options
    chip = context.target.chip
    text = options.text(spec.name)
    number = options.number(spec.name)
    allowed = spec.allowed_by_cores.get(str(chip.cores), spec.allowed)
    if spec.kind == "integers":
        items = context.listed(spec.name)
        return None if all(map(_INTEGER.match, items)) else "integers with commas between them"
    if spec.most is not None:
        return f"at most {spec.most}" if number > spec.most else None
    valid = text in map(str, allowed) if spec.kind == "choice" else number in allowed
    on_chip = f" on the {context.target.chip_name}" if spec.allowed_by_cores else ""
    return None if valid else listed(allowed, "or") + on_chip


def _misreadings(spec: Spec, context: Context) -> Iterator[str]:
    name = spec.name
    options = context.target.options
    value = options.given[name]
    text = options.text(name)
    if spec.kind in ("number", "choice") and text and not _INTEGER.fullmatch(text):
        yield f"{name} reaches TIDL as the text '{text}', which it reads as {options.number(name)}."
    elif spec.kind in ("list", "text") and isinstance(value, list | tuple | set | bool | None):
        yield f"{name} reaches TIDL as the text {shortened(text, 60)}; write one plain string."
    elif name == "model_type" and text != "OD" and text.strip().upper() == "OD":
        yield f"model_type is '{text}', but only exactly OD marks a detector."
    elif name in _NAME_LISTS:
        yield from _unmatched_names(name, context)
    elif name in (names.OUTPUTS_16BIT, names.WEIGHTS_16BIT):
        yield from _unmatched_tensors(name, context)
    elif name in _TYPE_LISTS:
        yield from _unmatched_types(name, context)


def _unmatched_names(option: str, context: Context) -> Iterator[str]:
    by_output = option == _NAME_LISTS[-1]
    labels = {node.id if by_output else node.label for node in context.graph.nodes}
    owners = {name: node.label for node in context.graph.nodes for name in node.outputs}
    unmatched = [item for item in context.listed(option) if item and item not in labels]
    for place, item in enumerate(unmatched):
        if item in owners and not by_output:
            hint = f": that is an output of {owners[item]}, and TIDL matches the node"
        else:
            hint = did_you_mean(item, labels) if place < _MOST_HINTS else ""
        yield f"{item} in {option} matches no node{hint}."


def _unmatched_tensors(option: str, context: Context) -> Iterator[str]:
    tensors = {tensor.file_name for tensor in context.graph.tensors.values() if not tensor.stored}
    by_node = {node.name: node.outputs[0] for node in context.graph.nodes if node.outputs}
    items = context.listed(option)
    for place, item in enumerate(item for item in items if item and item not in tensors):
        if item in by_node:
            hint = f": that is a node's name, and the list takes its output, {by_node[item]}"
        else:
            hint = did_you_mean(item, tensors) if place < _MOST_HINTS else ""
        yield f"{item} in {option} matches no layer's output{hint}."


def _unmatched_types(option: str, context: Context) -> Iterator[str]:
    """Names in a deny list that look like a slip. One list often serves many models."""
    operators = {node.op: node.code for node in context.graph.nodes}
    labels = {node.label for node in context.graph.nodes}
    by_code = context.graph.runtime.denies_by_code
    for item in filter(None, context.listed(option)):
        close = nearest(item, operators, cutoff=0.9)
        if by_code and not item.isdigit():
            code = f"; {close} is {operators[close]}" if close else ""
            yield f"{item} in {option} denies nothing: for TFLite the list takes builtin codes{code}."
        elif not by_code and item not in operators:
            if item in labels:
                yield f"{item} in {option} is a node's name, which belongs in deny_list:layer_name."
            elif close and close.lower() == item.lower():
                yield f"{item} in {option} matches no operator, since case counts: write {close}."
            elif item.isdigit():
                yield f"{item} in {option} denies nothing: for ONNX the list takes operator names."
            elif close:
                yield f"{item} in {option} matches no operator (did you mean {close}?)."
