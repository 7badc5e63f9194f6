"""The formats for programs and CI services, and names that must stay text in all formats."""

import html
import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from helpers import AM62A, HOSTILE, ROOT, SAMPLES, chain, hostile
from tidlcheck.base.words import printable

NAMES = ("classifier.onnx", "cut_in_two.onnx", "dynamic_input.onnx", "classifier.tflite", "none")
MIXED = [*(SAMPLES / name for name in NAMES), *AM62A, "--max-subgraphs", 1]


def closed(schema):
    """With no keys allowed but those described, so that the schema cannot fall behind."""
    if not isinstance(schema, dict | list):
        return schema
    if isinstance(schema, list):
        return list(map(closed, schema))
    more = {"additionalProperties": False} if "properties" in schema else {}
    return {**{key: closed(value) for key, value in schema.items()}, **more}


def test_the_json_fits_its_schema(cli):
    schema = json.loads((ROOT / "tidlcheck" / "formats" / "schema.json").read_text())
    detector = "--meta-arch", SAMPLES / "detector.prototxt", "--meta-arch-type", 6
    runs = [*MIXED, "--ignore", "op.unsupported"], [SAMPLES / "detector.onnx", *AM62A, *detector]
    mixed, single = (json.loads(cli(*run, "--format", "json")[1]) for run in runs)
    for document in (mixed, single):
        jsonschema.validate(document, closed(schema))
    assert (mixed["passed"], single["passed"]) == (False, True)
    assert [model.get("passed") for model in mixed["models"]] == [True, False, False, False, None]


def test_sarif_has_what_github_needs(cli, monkeypatch):
    monkeypatch.chdir(ROOT)
    (run,) = json.loads(cli(*MIXED, "--format", "sarif")[1])["runs"]
    results = run["results"]
    assert {r["ruleId"] for r in results} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert len({str(result["partialFingerprints"]) for result in results}) == len(results)
    assert results[0]["locations"][0] == {
        "physicalLocation": {
            "artifactLocation": {"uri": "sample_models/cut_in_two.onnx"},
            "region": {"startLine": 1},
        },
        "logicalLocations": [{"name": f"sppf/pool{number}"} for number in range(3)],
    }


def test_junit_has_a_suite_for_each_model(cli):
    root = ElementTree.fromstring(cli(*MIXED, "--format", "junit")[1])
    counts = [[int(suite.get(key)) for key in ("tests", "failures", "errors")] for suite in root]
    assert counts == [[1, 0, 0], [3, 2, 0], [3, 2, 0], [4, 3, 0], [1, 0, 1]]


def test_junit_cases_keep_their_names_and_show_the_verdict(cli, tmp_path):
    def cases(*operators):
        chain(*operators).save(tmp_path / "m.onnx")
        out = cli("m.onnx", *AM62A, "--max-cpu-nodes", 0, "--format", "junit")[1]
        return {case.get("name"): case for case in ElementTree.fromstring(out).iter("testcase")}

    found = cases("Relu", "Hardmax")
    assert found.keys() == cases("Relu", "Hardmax", "Hardmax").keys() and len(found) == 3
    assert "Works, but with CPU nodes" in found["partition"].findtext("system-out")


def test_sarif_describes_every_rule_and_admits_an_unread_file(cli):
    (run,) = json.loads(cli(*MIXED, "--max-cpu-nodes", 0, "--format", "sarif")[1])["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False
    described = run["tool"]["driver"]["rules"]
    assert {"tidlcheck.gate", "tidlcheck.unusable"} <= {rule["id"] for rule in described}
    assert all(
        r[key]["text"] for r in described for key in ("shortDescription", "fullDescription", "help")
    )


def test_annotations_escape_their_properties(cli, tmp_path):
    hostile("100%").save(tmp_path / "a,b:c.onnx")
    lines = cli("a,b:c.onnx", *AM62A, "--format", "github")[1].splitlines()
    assert all(line.startswith("::warning file=a%2Cb%3Ac.onnx,title=") for line in lines[1:3])
    assert "100%25" in "".join(lines)


@pytest.fixture(params=HOSTILE, ids=["markup", "quotes", "backslashes", "control"])
def shown(request, cli, tmp_path):
    """The name as it should read, and the output in a format."""
    hostile(request.param).save(tmp_path / "m.onnx")
    return printable(request.param), lambda *flags: cli("m.onnx", *AM62A, *flags)[1]


def test_names_stay_text_in_a_terminal(shown, monkeypatch):
    name, output = shown
    plain = output("-v")
    assert f"  {name}\n" in plain and not re.search(r"(?m)^\s*::|[\x1b\r]", plain)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    coloured = output("-v")
    assert coloured != plain and re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain


def test_names_stay_text_in_markdown(shown):
    name, output = shown
    page = MarkdownIt("commonmark").enable("table").render(output("--format", "markdown"))
    of_table = {"table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "p", "strong", "code", "ul", "li", *of_table}
    assert f"<code>{name}</code>" in html.unescape(page)
    assert f"TIDL has no layer for {name}." in html.unescape(page) or "model.rewrites" in page


def test_names_stay_text_for_ci_services(shown):
    name, output = shown
    assert name in "".join(ElementTree.fromstring(output("--format", "junit")).itertext())
    results = json.loads(output("--format", "sarif"))["runs"][0]["results"]
    assert any(name in re.sub(r"\\(.)", r"\1", result["message"]["text"]) for result in results)
    verdict, *annotations = output("--format", "github").splitlines()
    assert all(re.match("::(warning|notice) file=m.onnx,", line) for line in annotations)
    assert verdict.startswith("m.onnx") and name.replace("%", "%25") in "".join(annotations)


def test_names_stay_text_in_the_picture(shown, tmp_path):
    name, output = shown
    output("--svg", "m.svg")
    root = ElementTree.parse(tmp_path / "m.svg").getroot()
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags <= {"svg", "g", "a", "title", "text", "path", "polygon", "polyline"}
    texts = [element.text or "" for element in root.iter()]
    tips = [element.get("{http://www.w3.org/1999/xlink}title", "") for element in root.iter()]
    assert any(name[-30:] in text for text in texts if text.startswith("CPU"))
    assert any(text.startswith("[") and f"1 {name} node" in text for text in texts)
    assert any(tip.startswith(f"Name : {name}") for tip in tips)
