"""A baseline: the findings that a team accepts. It counts operators, so renamed nodes still match."""

import json
import math
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, cast

from tidlcheck.base.fields import Fields
from tidlcheck.base.files import read_bytes, relative_path
from tidlcheck.base.outputs import Output, locked
from tidlcheck.base.terms import SEVERITIES, Severity
from tidlcheck.base.words import first_line
from tidlcheck.errors import UsageError
from tidlcheck.findings.analysis import Analysis
from tidlcheck.targets.chips import find_chip
from tidlcheck.targets.releases import find_release
from tidlcheck.targets.rule_files import table as rule_table
from tidlcheck.workflow.baseline_entry import BaselineEntry

VERSION = 3
_IDENTITY = ("path", "soc", "tidl")
_FIGURES = ("subgraphs", "macs", "cpu_macs", "weight_bytes", "estimated_ms")
Key = tuple[str, str, str]  # model, chip, release


def accepted_for(analysis: Analysis, path: Path) -> BaselineEntry | None:
    return _read(path).get(_key(analysis, path))


def write_baseline(output: Output, analyses: Iterable[Analysis]) -> None:
    """Updates the file. Entries for other models stay, since a hook checks only the changed files."""
    path = output.path
    with locked(path):
        _read.cache_clear()  # another run may have written it
        entries = dict(_read(path)) if path.exists() else {}
        entries.update((_key(analysis, path), BaselineEntry.of(analysis)) for analysis in analyses)
        output.write_text(_as_json(entries))
    _read.cache_clear()


def _as_json(entries: Mapping[Key, BaselineEntry]) -> str:
    models = [
        {
            "path": model,
            "soc": chip,
            "tidl": release,
            "subgraphs": entry.subgraphs,
            "macs": entry.macs,
            "cpu_macs": entry.cpu_macs,
            **({} if entry.weight_bytes is None else {"weight_bytes": entry.weight_bytes}),
            **({} if entry.ms is None else {"estimated_ms": entry.ms}),
            "options": dict(entry.options),
            "findings": [
                {
                    "rule": rule,
                    "severity": severity,
                    "operators": dict(sorted(entry.operators[rule].items())),
                }
                for rule, severity in sorted(entry.severities.items())
            ],
        }
        for (model, chip, release), entry in sorted(entries.items())
    ]
    return json.dumps({"version": VERSION, "models": models}, indent=2) + "\n"


def _key(analysis: Analysis, path: Path) -> Key:
    model = relative_path(analysis.path, path.parent).as_posix()
    return model, analysis.target.chip.id, analysis.target.named.id


@cache
def _read(path: Path) -> Mapping[Key, BaselineEntry]:
    try:
        document = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: it is not a baseline: {first_line(error)}") from error
    file = Fields(document, str(path), ("version", "models"))
    file.get("version", int)
    file.check_version(VERSION)
    return dict(
        _entry(model, f"{path}, model {number}")
        for number, model in enumerate(file.many("models", dict), start=1)
    )


def _entry(table: Any, where: str) -> tuple[Key, BaselineEntry]:
    model = Fields(table, where, (*_IDENTITY, *_FIGURES, "options", "findings"))
    severities, operators = {}, {}
    for entry in model.many("findings", dict):
        finding = Fields(entry, where, ("rule", "severity", "operators"))
        rule = finding.get("rule", str)
        counts = finding.get("operators", dict, {})
        severities[rule] = cast(Severity, finding.choice("severity", SEVERITIES))
        operators[rule] = {op: Fields(counts, where, counts).get(op, int) for op in counts}
    with model.errors_named():
        chip = find_chip(model.get("soc", str))
        release = find_release(model.get("tidl", str))[0]
    subgraphs, macs, cpu_macs = (model.get(key, int) for key in ("subgraphs", "macs", "cpu_macs"))
    recorded = Fields(model.get("options", dict, {}), where, rule_table("options-that-cost-time"))
    options = {name: recorded.get(name, int) for name in recorded.table}
    weights = model.get("weight_bytes", int, None)
    ms = model.get("estimated_ms", float, None)
    if ms is not None and not 0 <= ms < math.inf:
        model.fail(f"estimated_ms cannot be {ms}")
    baseline_entry = BaselineEntry(
        subgraphs, macs, cpu_macs, severities, operators, weights, options, ms
    )
    return (model.get("path", str), chip.id, release.id), baseline_entry
