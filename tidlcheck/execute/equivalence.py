"""Shows, on seeded inputs, that the fixed model computes what the original does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from tidlcheck import bounds, isolated
from tidlcheck.errors import ModelError
from tidlcheck.execute.tolerance import difference_of
from tidlcheck.execute.weight_store import WeightStore
from tidlcheck.load.onnx import protos

Arrays = Mapping[str, Any]
# Float inputs are drawn from each of these ranges, since models scale their inputs differently.
_RANGES = ((-1, 1), (0, 1), (-3, 3), (0, 255))
_NUDGE, _NOISE_SPREAD, _MOST_SLACK = 1e-6, 4, 100
# The least rounding difference can change what these pick, or round to.
_DISCONTINUOUS = frozenset(
    [
        "ArgMax",
        "ArgMin",
        "Ceil",
        "Floor",
        "Greater",
        "GreaterOrEqual",
        "Less",
        "LessOrEqual",
        "NonMaxSuppression",
        "QuantizeLinear",
        "Round",
        "Sign",
        "TopK",
    ]
)


@dataclass(frozen=True)
class Proof:
    equal: bool
    trials: int
    largest_difference: float = 0.0
    output: str = ""  # where that is
    largest_value: float = 0.0  # of that output
    outputs_vary: bool = True
    guided: bool = False  # both models were given the original's values at each discontinuity
    sensitive: bool = False  # the tolerance was widened by the original's own response to rounding
    failure: str = ""  # why the result does not run


def prove(
    original: tuple[Path, ModelProto], result: tuple[Path, ModelProto], store: WeightStore
) -> Proof:
    """Each model comes as its file, and as a model of the store."""
    trials = _inputs(result[1])
    try:
        expected = _run(original[0], trials)
    except ModelError as error:
        raise ModelError(
            f"ONNX Runtime cannot run it, so no change could be proved: {error}"
        ) from error
    try:
        actual = _run(result[0], trials)
        proof = _compare(expected, actual)
        if not proof.equal:
            nudged = _run(original[0], [_nudged(feeds) for feeds in trials])
            proof = replace(_compare(expected, actual, nudged), sensitive=True)
        return proof if proof.equal else _guided(original[1], result[1], trials, store) or proof
    except ModelError as error:
        return Proof(equal=False, trials=len(trials), failure=str(error))


def _inputs(model: ModelProto) -> list[Arrays]:
    random = np.random.default_rng(0)

    def draw(info: ValueInfoProto, low: int, high: int) -> NDArray[Any]:
        element_type = info.type.tensor_type.elem_type
        if not protos.type_name(element_type):
            raise ModelError(f"its input {info.name} is of no type that the proof can draw")
        dtype = helper.tensor_dtype_to_np_dtype(element_type)
        shape = protos.shape_of(info) or ()
        if prod(shape) * 8 > bounds.MAX_FOLDING_BYTES:
            raise ModelError(f"its input {info.name} is too large to run the proof on")
        if dtype.kind == "f":
            return np.asarray(random.uniform(low, high, shape), dtype)
        # Wider integers are likely indices, and only the first two are sure to be valid.
        return np.asarray(
            random.integers(0, 256 if dtype.name in ("uint8", "int8") else 2, shape)
        ).astype(dtype)

    return [
        {info.name: draw(info, *ends) for info in protos.fed_inputs(model.graph)}
        for ends in _RANGES
    ]


def _nudged(feeds: Arrays) -> Arrays:
    """The inputs as if they had been rounded otherwise."""
    random = np.random.default_rng(0)
    return {
        name: np.asarray(x * random.normal(1, _NUDGE, x.shape), x.dtype)
        if x.dtype.kind == "f"
        else x
        for name, x in feeds.items()
    }


def _run(path: Path, trials: Sequence[Arrays]) -> list[Arrays]:
    try:
        results: list[Arrays] = isolated.call(
            "tidlcheck.execute.session", "run", path.absolute(), trials
        )
    except isolated.HelperDied as error:
        raise ModelError("it crashes ONNX Runtime") from error
    return results


def _compare(
    expected: Sequence[Arrays], actual: Sequence[Arrays], nudged: Sequence[Arrays] = ()
) -> Proof:
    """Where the original itself amplifies rounding, as `nudged` shows, the result may too."""
    measured = []
    for before, after, shaken in zip(expected, actual, nudged or expected, strict=True):
        for name in before:
            excess, gap, largest = difference_of(before[name], after.get(name))
            own = difference_of(before[name], shaken[name])[0] if nudged else 0
            measured.append(
                (excess > min(max(1, _NOISE_SPREAD * own), _MOST_SLACK), gap, largest, name)
            )
    differs, difference, largest, name = max(measured)
    varies = any(
        difference_of(expected[0][name], other[name])[1] for other in expected[1:] for name in other
    )
    return Proof(not differs, len(expected), difference, name, largest, varies)


def _guided(
    original: ModelProto, result: ModelProto, trials: Sequence[Arrays], store: WeightStore
) -> Proof | None:
    """Compare what enters each discontinuous node, and go on from the original's values."""
    infos = protos.infos_of(result.graph)
    shared = set.intersection(
        *({n for node in m.graph.node for n in node.output} for m in (original, result))
    )
    entering = {
        name
        for node in original.graph.node
        if node.op_type in _DISCONTINUOUS
        for name in node.input
    }
    floats = {
        name for name, info in infos.items() if info.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    guides = {name: f"{name}/given" for name in sorted(entering & shared & floats)}
    if not guides:
        return None
    watched, guided = protos.copy_of(original), protos.copy_of(result)
    for model in (watched, guided):
        outputs = {output.name for output in model.graph.output}
        model.graph.output.extend(infos[name] for name in guides if name not in outputs)
    guided.graph.input.extend(
        ValueInfoProto(name=new, type=infos[old].type) for old, new in guides.items()
    )
    for node in guided.graph.node:
        node.input[:] = [guides.get(name, name) for name in node.input]
    expected = _run(store.write_runnable(watched, "watched"), trials)
    given = [
        {**feeds, **{new: values[old] for old, new in guides.items()}}
        for feeds, values in zip(trials, expected, strict=True)
    ]
    proof = _compare(expected, _run(store.write_runnable(guided, "guided"), given))
    return replace(proof, guided=True) if proof.equal else None
