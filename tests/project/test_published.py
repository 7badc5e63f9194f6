"""Against files that others publish, and that are therefore not in this repository."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

from helpers import AM62A, HOSTILE, SAMPLES, hostile
from tidlcheck.model.prototxt import parse_meta_arch

pytestmark = pytest.mark.published


def ti_files(pattern):
    files = sorted(Path(os.environ["TI_FILES"]).rglob(pattern))
    assert files
    return files


def test_sarif_fits_its_schema(cli, tmp_path):
    hostile("".join(HOSTILE)).save(tmp_path / "a b%.onnx")
    models = "a b%.onnx", "missing.onnx", *SAMPLES.glob("*.onnx")
    document = json.loads(cli(*models, *AM62A, "--max-subgraphs", 1, "--format", "sarif")[1])
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text("utf-8-sig"))
    jsonschema.validate(document, schema)
    assert len(document["runs"][0]["results"]) > 5


def test_every_prototxt_of_ti_names_heads():
    assert [
        f.name for f in ti_files("*.prototxt") if not parse_meta_arch(f.read_bytes()).heads
    ] == []


def test_every_config_of_ti_is_read(cli):
    for file in ti_files("*.yaml"):
        text = file.read_text()
        if text.startswith("configs:"):  # an index, whose models are not here
            assert "internal error" not in cli(file)[2] and cli(file)[2].count("\n") > 1
            continue
        status, out, err = cli(SAMPLES / "classifier.onnx", "--config", file)
        if "tvm" in text:
            assert status == 2 and "TVM" in err, file
        else:
            assert status != 2 and "option.unknown" not in out, file
