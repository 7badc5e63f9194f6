"""A meta-architecture file is read as TIDL's C++ parser reads it."""

import pytest

from helpers import SAMPLES, check, findings
from tidlcheck.targets.options import META_ARCH_FILE, META_ARCH_TYPE

TEXT = (SAMPLES / "detector.prototxt").read_text()


@pytest.fixture
def with_file(tmp_path):
    def checked(text, model=SAMPLES / "detector.onnx"):
        (tmp_path / "d.prototxt").write_bytes(text.encode())
        options = {META_ARCH_FILE: str(tmp_path / "d.prototxt"), META_ARCH_TYPE: 6}
        return check(model, options=options)

    return checked


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n\r\n"),
        ("top_k: 100", "top_k: 0x64"),
        ("top_k: 100", "top_k: 0144"),
        ("-1", "- 1"),
        ("0.45", "4.5e-1f"),
        ("0.45", ".45 # +5 'x\n"),
        ('"detector"', r'"\xff\n" "+5 1_0"'),
        ("head8_out", r"head\070_out"),
    ],
)
def test_forms_that_parse(with_file, old, new):
    report = with_file(TEXT.replace(old, new))
    assert report["findings"] == [] and len(report["detector"]["heads"]) == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("top_k: 100", f"top_k: {number}") for number in ("+5", "1_0", "0b11", "0o7", "1.5")),
        *(("0.45", number) for number in ("1.5ff", "inff", "+0.5")),
        ('"detector"', r'"\q"'),
        ("num_classes", "NUM_CLASSES"),
    ],
)
def test_forms_that_do_not(with_file, old, new):
    report = with_file(TEXT.replace(old, new))
    assert not report["compiles"]
    assert "line " in findings(report, "detection.prototxt-syntax")[0]["message"]


def test_a_byte_order_mark_changes_no_verdict_but_is_pointed_out(with_file):
    marked = with_file("\ufeff" + TEXT)
    assert marked["subgraphs"] == with_file(TEXT)["subgraphs"] and marked["compiles"]
    assert "byte order mark" in marked["findings"][0]["message"]


@pytest.mark.parametrize(
    ("old", "new", "rule", "words"),
    [
        ("head8_out", "head8", "detection.head-not-found", "its output is head8_out"),
        ("num_classes: 2", "num_classes: 80", "detection.head-mismatch", "head8_out has 21"),
        (TEXT, "", "detection.head-mismatch", "names no head"),
    ],
    ids=["a node's name", "other classes", "empty"],
)
def test_a_file_that_does_not_fit_the_model(with_file, old, new, rule, words):
    assert words in findings(with_file(TEXT.replace(old, new)), rule)[0]["message"]


def test_more_outputs_than_tidl_has_room_for(with_file):
    outputs = "".join(f'output: "task{task}_out" ' for task in range(21))
    report = with_file(
        f'caffe_ssd {{ box_input: "task0_out" {outputs}}}', SAMPLES / "forum" / "outputs_21.onnx"
    )
    assert findings(report, "detection.output-count")[0]["uncertain"]
