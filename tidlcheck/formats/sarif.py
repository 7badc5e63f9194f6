"""--format sarif: SARIF 2.1.0, as GitHub's code scanning takes it."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tidlcheck.base.words import printable
from tidlcheck.formats import phrases
from tidlcheck.formats.items import OWN_RULES, Item, items_of, name_of, path_of, with_targets
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.version import __version__
from tidlcheck.workflow.outcome import Outcome, Result
from tidlcheck.workflow.repository import PythonFiles

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_MOST_NODES = 20


def render(results: Sequence[Result]) -> str:
    code = PythonFiles()
    found = [
        (path_of(result), target, item)
        for result, target in with_targets(results)
        for item in items_of(result, code, target)
    ]
    rules = {item.rule: _rule(item) for *_, item in found}
    driver = {"name": "tidlcheck", "version": __version__, "rules": list(rules.values())}
    checked = ((r, target) for r, target in with_targets(results) if isinstance(r, Outcome))
    texts = (f"{name_of(r, target)}: {phrases.verdict(r.analysis)}" for r, target in checked)
    verdicts = [{"level": "note", "message": _message(text)} for text in texts]
    all_read = all(isinstance(result, Outcome) for result in results)
    invocation = {"executionSuccessful": all_read, "toolExecutionNotifications": verdicts}
    reported = [_result(*entry) for entry in found]
    run = {"invocations": [invocation], "tool": {"driver": driver}, "results": reported}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(item: Item) -> dict[str, Any]:
    entry = catalogue().get(item.rule)
    summary, remedy = (entry.summary, entry.remedy) if entry else OWN_RULES[item.rule]
    return {
        "id": item.rule,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary}. {remedy}"},
        "help": {"text": remedy},
    }


def _message(text: str) -> dict[str, str]:
    """A SARIF message, with its brackets and braces escaped, which would make links and placeholders."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", printable(text))
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", escaped)}


def _uri(path: str) -> str:
    return Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="replace")


def _result(path: str, target: str, item: Item) -> dict[str, Any]:
    # GitHub needs a line, and tells findings on one line apart only by primaryLocationLineHash.
    place = {
        "artifactLocation": {"uri": _uri(item.file or path)},
        "region": {"startLine": item.line},
    }
    location: dict[str, Any] = {"physicalLocation": place}
    if item.nodes:
        location["logicalLocations"] = [
            {"name": name} for name in dict.fromkeys(item.nodes[:_MOST_NODES])
        ]
    parts = (_uri(path), item.rule, *(item.nodes[:1] or (item.title,)))
    identity = "\n".join((*parts, target) if target else parts)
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
