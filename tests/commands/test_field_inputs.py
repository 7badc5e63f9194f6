"""Logs and configs in the shape that users have them."""

import json

import pytest

from helpers import ROOT

FOLDER = ROOT / "tests" / "suites" / "field-inputs"
CASES = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_each_gives_what_is_expected(cli, monkeypatch, tmp_path, case):
    monkeypatch.chdir(FOLDER)
    words = [word.format(out=tmp_path / "out") for word in case["args"]]
    status, out, err = cli(*words)
    text = " ".join((out + err).lower().split())
    assert status == case["status"], text
    assert [word for word in case["words"] if word not in text] == []
    assert [word for word in case["not_words"] if word in text] == []
    for name, texts in case.get("written", {}).items():
        assert all(each in (tmp_path / "out" / name).read_text() for each in texts)
    if words[0] != "log":
        return
    (run,) = json.loads(cli(*words, "--format", "json")[1])["compiles"]
    keys = [key for key in ("kind", "finished", "tidl", "offloaded", "subgraphs") if key in case]
    assert {key: run[key] for key in keys} == {key: case[key] for key in keys}
    found = {finding["rule"] for finding in run["findings"]}
    errors = {finding["rule"] for finding in run["findings"] if finding["severity"] == "error"}
    assert found >= set(case.get("rules", ())) and found.isdisjoint(case.get("absent", ()))
    assert errors.isdisjoint(case.get("absent_errors", ()))
    assert bool(errors) == case.get("has_error", bool(errors))
