"""What `tidlcheck meta-arch` prints."""

import json
from pathlib import Path

from tidlcheck.advice.detectors import CHANGES_OUTPUT
from tidlcheck.base.words import classes, counted, for_shell
from tidlcheck.commands.meta_arch.writing import Written
from tidlcheck.formats.lines import Lines
from tidlcheck.model.graph import Graph
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE


def render(graph: Graph, written: Written, path: Path, width: int | None) -> Lines:
    out = Lines(width)
    found = written.found
    out.add(
        f"Wrote {path}: {found.name}, {counted(len(found.scales), 'scale')}, {classes(found.class_count)}.",
        style="bold",
    )
    if all(node.op != "NonMaxSuppression" for node in graph.nodes):
        out.add(CHANGES_OUTPUT)
    for remark in written.remarks:
        out.add(remark)
    out.add()
    out.add("Compile with:")
    marks = graph.runtime.detector_options
    options = {META_ARCH_TYPE: found.meta_arch_type, META_ARCH_FILE: str(path), **marks}
    for name, value in options.items():
        out.add(f'"{name}": {json.dumps(value)},', indent=2, wrap=False)
    out.add("Check with:")
    flags = ["--meta-arch", path, "--meta-arch-type", found.meta_arch_type]
    flags += (word for name, value in marks.items() for word in ("-O", f"{name}={value}"))
    out.add(for_shell(flags), indent=2, wrap=False)
    return out
