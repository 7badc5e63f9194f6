"""--format sarif: SARIF 2.1.0, as GitHub's code scanning takes it."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tidlcheck.report import phrases
from tidlcheck.report.items import Item, items_of, path_of
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.version import __version__
from tidlcheck.words import printable
from tidlcheck.workflow.outcome import Outcome, Result

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_NODES = 20


def render(results: Sequence[Result]) -> str:
    found = [(path_of(result), item) for result in results for item in items_of(result)]
    rules = {item.rule: _rule(item) for _, item in found}
    driver = {"name": "tidlcheck", "version": __version__, "rules": list(rules.values())}
    verdicts = [
        {"level": "note", "message": _message(f"{path_of(r)}: {phrases.verdict(r.analysis)}")}
        for r in results
        if isinstance(r, Outcome)
    ]
    invocation = {"executionSuccessful": True, "toolExecutionNotifications": verdicts}
    run = {
        "invocations": [invocation],
        "tool": {"driver": driver},
        "results": [_result(path, item) for path, item in found],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(item: Item) -> dict[str, Any]:
    entry = catalogue().get(item.rule)
    if entry is None:
        return {"id": item.rule}
    return {
        "id": entry.id,
        "shortDescription": {"text": entry.summary},
        "help": {"text": entry.remedy},
    }


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make links and braces placeholders."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", escaped)}


def _result(path: str, item: Item) -> dict[str, Any]:
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="replace")
    # GitHub needs a line, and tells findings on one line apart only by primaryLocationLineHash.
    location: dict[str, Any] = {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}
    }
    if item.nodes:
        location["logicalLocations"] = [
            {"name": name} for name in dict.fromkeys(item.nodes[:_MOST_NODES])
        ]
    identity = "\n".join((uri, item.rule, *(item.nodes[:1] or (item.title,))))
    fingerprint = hashlib.sha256(identity.encode()).hexdigest()
    return {
        "ruleId": item.rule,
        "level": item.severity,
        "message": _message(item.text),
        "locations": [location],
        "partialFingerprints": {
            "tidlcheck/v1": fingerprint,
            "primaryLocationLineHash": f"{fingerprint[:16]}:1",
        },
    }
