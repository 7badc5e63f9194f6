"""`log`, and what `verify` reads from the networks' stamps."""

import json
import shutil
import struct

import pytest

from helpers import AM62A, ROOT, assert_refused
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.rule_files import rule_file

SUITES = ROOT / "tests" / "suites"
LOGS = SUITES / "logs"
EXPECTED = json.loads((LOGS / "expected.json").read_text())
PASTINGS = {
    "as written": lambda text: text,
    "CRLF and a BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "times": lambda text: "".join(f"2026-01-05T10:00:01Z {line}\n" for line in text.splitlines()),
    "colours without their escape": lambda text: text.replace("\x1b", ""),
}


@pytest.fixture
def runs(cli, tmp_path):
    def read(text):
        (tmp_path / "pasted.txt").write_bytes(text.encode())
        return json.loads(cli("log", "pasted.txt", "--format", "json")[1])["compiles"]

    return read


def text_of(name):
    return (LOGS / name).read_text()


def rules(run):
    return [finding["rule"] for finding in run["findings"]]


def assert_as_expected(run, name):
    wanted, keys = EXPECTED[name], ("offloaded", "cpu", "subgraphs", "finished")
    assert [run["tidl"], *map(run.get, keys)] == [wanted["release"], *map(wanted.get, keys)], name
    assert {rule for rule in rules(run) if not rule.startswith("log.")} == set(wanted["rules"]), (
        name
    )


@pytest.mark.parametrize("pasting", PASTINGS)
@pytest.mark.parametrize("name", EXPECTED)
def test_each_log(runs, name, pasting):
    (run,) = runs(PASTINGS[pasting](text_of(name)))
    assert_as_expected(run, name)


@pytest.mark.parametrize("order", [1, -1])
def test_several_in_one(runs, order):
    names = list(EXPECTED)[::order]
    for run, name in zip(runs("".join(map(text_of, names))), names, strict=True):
        assert_as_expected(run, name)


@pytest.mark.parametrize("name", ["cpu-nodes.log", "composed-old-cpu-nodes.log"])
def test_a_log_that_is_cut_short_never_counts_as_finished(runs, name):
    lines = text_of(name).splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if "Successfully" in line or "PASSED" in line)
    assert not any(runs("".join(lines[:end]))[0]["finished"] for end in range(20, last + 1, 3))
    assert runs("".join(lines[last - 4 :]))[0]["subgraphs"] is None


@pytest.mark.parametrize(("rule", "signs"), rule_file("logs.toml")["failures"].items())
def test_each_sign_of_failure_spoils_a_whole_log(runs, rule, signs):
    before, ending, after = text_of("clean.log").partition("Subgraph Compiled Successfully")
    for texts in signs:
        (run,) = runs(f"{before}\n{' '.join(texts)}\n{ending}{after}")
        assert rules(run) == [rule] and not run["finished"] and rule in catalogue()


def test_what_is_harmless_is_said_to_be(runs):
    (run,) = runs(
        text_of("composed-old-clean.log") + "free(): invalid pointer\nAborted (core dumped)\n"
    )
    assert run["finished"] and len(run["harmless"]) == 3


def test_a_boards_log_names_both_releases(cli, tmp_path):
    lines = (
        "Network version - 0x20250630, Expected version - 0x20250429\nTIVX_CMD_NODE_CREATE failed\n"
    )
    (tmp_path / "board.log").write_text(f"libtidl_onnxrt_EP loaded 0x1\n{lines}")
    status, out, _ = cli("log", "board.log")
    assert (
        status == 1 and "tools were TIDL 11_00_07_00" in out and "board has TIDL 11_00_06_00" in out
    )
    assert "board-refused" not in out and "partition: not known" in out


def test_a_log_and_a_model_are_not_taken_for_each_other(cli):
    assert_refused(cli(LOGS / "clean.log", *AM62A), "`tidlcheck log`")
    assert_refused(
        cli("log", ROOT / "sample_models" / "classifier.onnx"), "nothing that TIDL prints"
    )
    assert_refused(cli("log", "."), "directory")


@pytest.mark.parametrize(
    ("networks", "flags", "status", "words"),
    [
        (2, (), 0, "compiled by TIDL 11_02_04_00"),
        (2, ("--tidl", "10.1"), 1, "would refuse"),
        (0, ("--tidl", "11.2"), 1, "holds 0 of 2 networks"),
        (2, ("-O", "tensor_bits=32"), 1, "only a PC"),
        (1, (), 1, "holds 1 of 2 networks"),
    ],
)
def test_verify_reads_the_stamps(cli, tmp_path, networks, flags, status, words):
    folder = shutil.copytree(SUITES / "artifacts" / "two-subgraphs", tmp_path / "made")
    for number in range(networks):
        (folder / f"subgraph_{number}_tidl_net.bin").write_bytes(bytes.fromhex("20251208")[::-1])
        (folder / f"subgraph_{number}_tidl_io_1.bin").write_bytes(b"io")
    result = cli("verify", folder / "model.onnx", folder, "--soc", "am62a", *flags)
    assert result[0] == status and words in result[1] and "release assumed" not in result[1]


@pytest.mark.parametrize(
    ("weight_bytes", "is_planned", "words"), [(1, 1, ""), (4, 0, "32 bits"), (1, 0, "no memory")]
)
def test_verify_reads_whether_a_board_can_run_the_network(
    cli, tmp_path, weight_bytes, is_planned, words
):
    folder = shutil.copytree(SUITES / "artifacts" / "two-subgraphs", tmp_path / "made")
    header = struct.pack("<I8xI52xI", 0x20251208, weight_bytes, is_planned)
    for number in range(2):
        (folder / f"subgraph_{number}_tidl_net.bin").write_bytes(header)
        (folder / f"subgraph_{number}_tidl_io_1.bin").write_bytes(b"io")
    status, out, _ = cli("verify", folder / "model.onnx", folder, "--soc", "am62a")
    assert status == bool(words) and words in out and ("boards:" in out) != bool(words)
