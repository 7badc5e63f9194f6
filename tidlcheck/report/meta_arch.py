"""What `tidlcheck meta-arch` prints."""

import json
from pathlib import Path

from tidlcheck.detect.prototxt import Written
from tidlcheck.diagnose.detectors import CHANGES_OUTPUT
from tidlcheck.graph import Graph
from tidlcheck.report.lines import Lines
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE
from tidlcheck.words import classes, counted, for_shell


def render(graph: Graph, written: Written, path: Path, width: int | None) -> Lines:
    out, found = Lines(width), written.found
    out.add(
        f"Wrote {path}: {found.family}, {counted(len(found.scales), 'scale')}, {classes(found.class_count)}.",
        style="bold",
    )
    if all(node.op != "NonMaxSuppression" for node in graph.nodes):
        out.add(CHANGES_OUTPUT)
    for remark in written.remarks:
        out.add(remark)
    out.add()
    out.add("Compile with:")
    out.add(f'"{META_ARCH_TYPE}": {found.meta_arch_type},', indent=2, wrap=False)
    out.add(f'"{META_ARCH_FILE}": {json.dumps(str(path))},', indent=2, wrap=False)
    if graph.format == "tflite":
        out.add('"model_type": "OD",', indent=2)
    out.add("Check with:")
    flags = ["--meta-arch", path, "--meta-arch-type", found.meta_arch_type]
    flags += ["-O", "model_type=OD"] if graph.format == "tflite" else []
    out.add(for_shell(flags), indent=2, wrap=False)
    return out
