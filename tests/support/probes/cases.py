"""The cases that may serve as probes."""

import hashlib
import json
import tarfile
from dataclasses import dataclass, field
from functools import cache, cached_property

import onnx
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors

import lite_row_cases
import merge_cases
import pair_cases
import probe_cases
import row_cases
import suite_runner
import wrong_value_cases
from tidlcheck.errors import TidlcheckError
from tidlcheck.model.loading import load, request_for
from tidlcheck.targets.options import META_ARCH_FILE
from tidlcheck.targets.releases import releases
from tidlcheck.targets.target import resolve_target

MOST_BYTES = 40_000
MOST_NODES = 48
WITH_VALUES = ("onnx-values", "onnx-values-2", "onnx-quantised", "tflite-values")


@dataclass(eq=False)
class Case:
    path: object
    options: dict = field(default_factory=dict)
    has_values: bool = True  # its weights were chosen so that a fault shows
    _graphs: dict = field(default_factory=dict)

    @cached_property
    def digest(self):
        given = json.dumps(self.options, sort_keys=True).encode()
        return hashlib.sha256(self.path.read_bytes() + given).hexdigest()[:6]

    def target(self, chip, release, options=()):
        return resolve_target(
            chip, releases()[release].version, self.options | dict(options), "disable"
        )

    def graph_for(self, target):
        request = request_for(target)
        key = (request.copy_shared_dq, request.opset_without_kernels, request.has_newer_rewrites)
        if key not in self._graphs:
            self._graphs[key] = load(self.path, target)
        return self._graphs[key]

    @cached_property
    def graph(self):
        return self.graph_for(self.target("am68a", "11.2"))

    @cached_property
    def inputs(self):
        tensors = (self.graph.tensors[name] for name in self.graph.fed_inputs)
        return [
            [each.name, [size if size > 0 else 1 for size in each.shape or ()], each.dtype]
            for each in tensors
        ]

    @cached_property
    def is_usable(self):
        """TIDL numbers the nodes, so the runtime must leave them as the file lists them."""
        try:
            ids = [node.id for node in self.graph.nodes]
        except TidlcheckError:
            return False
        if self.graph.is_onnx:
            listed = onnx.load(self.path, load_external_data=False).graph.node
            is_as_listed = [n.op_type for n in listed] == [n.op for n in self.graph.nodes]
            if not (is_as_listed and _loads(self.path)):
                return False
        return 0 < len(ids) <= MOST_NODES and not self.graph.unsorted


def _loads(path):
    """A model that the runtime refuses never reaches TIDL. It needs no kernel for the CPU."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    try:
        onnxruntime.InferenceSession(path, options)
    except runtime_errors.NotImplemented:
        return True
    except (
        runtime_errors.Fail,
        runtime_errors.InvalidGraph,
        runtime_errors.InvalidArgument,
        runtime_errors.RuntimeException,
    ):
        return False
    return True


def saved(model, folder, outputs=()):
    """The file, with as old an IR version as it can have, so that old runtimes load it."""
    if hasattr(model, "save"):
        data = model.save(folder / "case", outputs).read_bytes()
    else:
        data = model if isinstance(model, bytes) else model.SerializeToString()
    suffix = "tflite" if data[4:8] == b"TFL3" else "onnx"
    if suffix == "onnx":
        proto = onnx.load_from_string(data)
        if not proto.doc_string.startswith(probe_cases.KEEP):
            proto.ir_version = min(proto.ir_version, 7)
        data = proto.SerializeToString()
    path = folder / f"{hashlib.sha256(data).hexdigest()[:16]}.{suffix}"
    path.write_bytes(data)
    return path


def _of_suites(folder):
    for suite in suite_runner.NAMES:
        with tarfile.open(suite_runner.FOLDER / f"{suite}.tar.xz") as archive:
            files = {
                m.name.removeprefix("./"): archive.extractfile(m).read()
                for m in archive
                if m.isfile()
            }
        for case in map(json.loads, files["cases.jsonl"].splitlines()):
            data, options = files[case["model"]], case.get("options", {})
            if len(data) <= MOST_BYTES and not options.get(META_ARCH_FILE):
                yield Case(saved(data, folder), options, suite in WITH_VALUES)


def _of_tests(folder):
    for _, _, model, _, *more in (*row_cases.CASES, *lite_row_cases.CASES):
        more = dict(*more)
        options = more.get("options", {})
        if not (more.keys() - {"options", "outputs", "soc"} or options.get(META_ARCH_FILE)):
            yield Case(saved(model, folder, more.get("outputs", ())), options)
    for case in (*wrong_value_cases.CASES, *merge_cases.CASES, *pair_cases.CASES):
        yield Case(saved(case.model(), folder), case.options)
    for model, options in probe_cases.cases():
        yield Case(saved(model, folder), options)


@cache
def all_cases(folder):
    """The smallest first."""
    cases = {}
    for case in (*_of_tests(folder), *_of_suites(folder)):
        known = cases.setdefault(case.digest + case.path.name, case)
        known.has_values |= case.has_values
    small = (case for case in cases.values() if case.path.stat().st_size <= MOST_BYTES)
    usable = (case for case in small if case.is_usable)
    return sorted(usable, key=lambda c: (len(c.graph.nodes), c.path.stat().st_size, c.digest))
