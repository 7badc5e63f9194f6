"""--format json. schema.json, beside this file, describes it."""

import json
import re
from collections.abc import Sequence
from functools import cache
from importlib import metadata
from typing import Any

from tidlcheck.formats.data import model_data
from tidlcheck.version import __version__
from tidlcheck.workflow.outcome import Result, Unusable, all_passed

SCHEMA_VERSION = 1


def versions() -> dict[str, str]:
    """The versions of the packages that a prediction depends on."""
    found = {name: _version(name) for name in ("onnx", "onnxruntime", "tflite")}
    return {"tidlcheck": __version__, **found}


@cache
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # another build, such as onnxruntime-gpu
        builds = (d for d in metadata.distributions() if re.match(f"{package}[-_]", d.name or ""))
        return next((f"{build.version} ({build.name})" for build in builds), "none")


def document(**content: Any) -> str:
    return json.dumps(
        {"schema_version": SCHEMA_VERSION, "versions": versions(), **content}, indent=2
    )


def render(results: Sequence[Result]) -> str:
    return document(passed=all_passed(results), models=[result_data(r) for r in results])


def result_data(result: Result) -> dict[str, Any]:
    if isinstance(result, Unusable):
        return {"path": result.path, "error": result.error}
    data = model_data(result.analysis)
    for finding, entry in zip(result.analysis.findings, data["findings"], strict=True):
        if finding in result.suppressed:
            entry["suppressed"] = result.suppressed[finding]
    return {**data, "passed": result.passed, "failed_gates": list(result.failed_gates.values())}
