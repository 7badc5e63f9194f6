"""How many of a folder's ONNX models `tidlcheck fix` gets into one subgraph without an error.

    python benchmarks/fix_rate.py FOLDER [--soc am62a] [--tidl 11.2] [--only NAME ...]

Models without fixed input sizes are passed over. Weights that are all zero, or all but one value,
would test nothing, so they are drawn at random first.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tidlcheck.base.outputs import ONNX, Output
from tidlcheck.commands.fix.fixing import fix
from tidlcheck.errors import TidlcheckError
from tidlcheck.findings.analysis import Analysis
from tidlcheck.model.onnx import protos
from tidlcheck.targets.options import SCALE_TYPE
from tidlcheck.targets.target import resolve_target

# The inputs of these operators that hold learned values.
LEARNED = {
    **dict.fromkeys(
        ("Conv", "ConvTranspose", "Gemm", "LayerNormalization", "InstanceNormalization"), (1, 2)
    ),
    **dict.fromkeys(("MatMul", "Add", "Mul", "Concat"), (0, 1)),
    **dict.fromkeys(("LSTM", "GRU"), (1, 2, 3)),
    "BatchNormalization": (1, 2, 3, 4),
    "DequantizeLinear": (0,),
    "Gather": (0,),
}


def randomise(source: Path, destination: Path) -> None:
    model, random = onnx.load(source), np.random.default_rng(0)
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    tensors |= {n.output[0]: n.attribute[0].t for n in model.graph.node if n.op_type == "Constant"}
    tensors |= {
        n.output[0]: tensors[n.input[0]]
        for n in model.graph.node
        if n.op_type == "Identity" and n.input[0] in tensors
    }
    for node in model.graph.node:
        for position in LEARNED.get(node.op_type, ()):
            tensor = tensors.get(node.input[position]) if position < len(node.input) else None
            if tensor is None or not tensor.dims:
                continue
            old = numpy_helper.to_array(tensor)
            if (
                old.size < 2
                or np.count_nonzero(old) > 1
                or old.dtype.name not in ("float32", "int8", "uint8")
            ):
                continue
            if old.dtype.kind != "f":
                new = random.integers(0, 100, old.shape)
            elif old.ndim == 1:
                is_scale = node.op_type.endswith("Normalization") and position in (1, 4)
                new = (
                    random.uniform(0.5, 1.5, old.shape)
                    if is_scale
                    else random.normal(0, 0.1, old.shape)
                )
            else:
                fan_in = old.shape[0] if node.op_type == "MatMul" else old.size / old.shape[0]
                new = random.normal(0, fan_in**-0.5, old.shape)
            tensor.CopyFrom(numpy_helper.from_array(new.astype(old.dtype), tensor.name))
    onnx.save(model, destination)


def is_whole(analysis: Analysis | None) -> bool:
    if analysis is None or not analysis.passes or analysis.unrunnable:
        return False
    return (analysis.tally.subgraphs, analysis.tally.cpu_nodes) == (1, 0)


def measure(
    path: Path, soc: str, tidl: str, scale_type: int | None
) -> tuple[bool, bool, str] | None:
    inputs = protos.fed_inputs(onnx.load(path, load_external_data=False).graph)
    if not all(protos.is_static(protos.shape_of(info)) for info in inputs):
        return None
    with tempfile.TemporaryDirectory() as folder:
        model, once, twice = (Path(folder, f"{name}.onnx") for name in ("model", "once", "twice"))
        randomise(path, model)
        target = resolve_target(soc, tidl, {} if scale_type is None else {SCALE_TYPE: scale_type})
        started = time.perf_counter()
        try:
            fixed = fix(model, [target], Output(once, ONNX), lambda _: None, most_cpu_nodes=0)
        except TidlcheckError as error:
            return False, False, f"{path.stem}: {error}"
        seconds = time.perf_counter() - started
        (result,) = fixed.results
        if result.after is None:
            return is_whole(result.before), False, f"{path.stem}: NOT EQUAL {fixed.comparison}"
        stable = not fix(
            once,
            [target.with_options(result.options)],
            Output(twice, ONNX),
            lambda _: None,
            most_cpu_nodes=0,
        ).changes
    before, after, test = result.before.tally, result.after.tally, fixed.comparison
    left = dict.fromkeys(f.rule for f in result.after.findings if f.on_cpu or f.severity != "note")
    line = (
        f"{path.stem}: subgraphs {before.subgraphs} -> {after.subgraphs}, CPU nodes {before.cpu_nodes} -> "
        f"{after.cpu_nodes}, ms {before.latency.ms:.3g} -> {after.latency.ms:.3g}, {seconds:.1f} s"
    )
    line += (
        f", difference {test.largest_difference:.1g} of {test.largest_value:.1g}" if test else ""
    )
    line += (", guided" if test and test.guided else "") + (
        ", CONSTANT OUTPUTS" if test and not test.outputs_vary else ""
    )
    line += (", CHANGED AGAIN" if not stable else "") + (
        f", left: {', '.join(left)}" if left else ""
    )
    line += "".join(f", {name.rpartition(':')[2]}" for name in result.options)
    line += "".join(f"\n    {caution}" for caution in fixed.cautions)
    return is_whole(result.before), is_whole(result.after), line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--soc", default="am62a")
    parser.add_argument("--tidl", default="11.2")
    parser.add_argument("--scale-type", type=int, choices=(0, 4))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="file names, without .onnx")
    arguments = parser.parse_args()
    paths = [
        p for p in sorted(arguments.folder.glob("*.onnx")) if p.stem in (arguments.only or [p.stem])
    ]
    results = []
    with ProcessPoolExecutor() as pool:
        target = {name: vars(arguments)[name] for name in ("soc", "tidl", "scale_type")}
        for result in filter(None, pool.map(partial(measure, **target), paths)):
            print(result[2], flush=True)
            results.append(result)
    before, after = (sum(result[column] for result in results) for column in (0, 1))
    print(f"Wholly in one subgraph: {before} of {len(results)} before, {after} after")


if __name__ == "__main__":
    main()
