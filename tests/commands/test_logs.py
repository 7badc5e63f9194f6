"""`log`, and what `verify` reads from the networks' stamps."""

import json
import re
import shutil
import struct

import pytest

from helpers import AM62A, ROOT, assert_refused
from tidlcheck.commands.log.messages import reason_for, rules_for_message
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


REASONS = [
    (operators.split()[0], rule, texts)
    for operators, table in rule_file("logs.toml")["reasons"].items()
    for rule, signs in table.items()
    for texts in signs
]


def test_each_reason_is_known_in_a_table_and_to_explain(runs):
    before, head, after = re.split(r"(\|\s*Node\s*\|.*\n)", text_of("cpu-nodes.log"), maxsplit=1)
    for op, rule, texts in REASONS:
        assert reason_for(" ".join(texts), op) == rule and rule in catalogue()
        assert rules_for_message(" ".join(texts))
    rows = "".join(f"| {op} | a name | {' '.join(texts)} |\n" for op, _, texts in REASONS)
    (run,) = runs(before + head + rows + after)
    assert run["finished"] and set(rules(run)) >= {rule for _, rule, _ in REASONS}


TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    go()\n    ^^^^\n'


@pytest.mark.parametrize("pasting", [*PASTINGS.values(), lambda t: re.sub(r"(?m)^ +", "", t)])
@pytest.mark.parametrize(
    "lines",
    [
        "[TIDL Import]  ERROR: something new -- [a.cpp, 1]",
        "[libprotobuf FATAL a.h:1] CHECK failed: (index) < (current_size_):",
        "Killed",
        "error: the result differs grossly from the CPU's",
        "python3: a.cc:3: Assertion `status == 0' failed.",
        TRACEBACK + "KeyboardInterrupt",
        TRACEBACK + "subprocess.TimeoutExpired: too long",
    ],
)
def test_an_unknown_error_is_an_error_and_is_quoted(runs, lines, pasting):
    for before in (text_of("clean.log"), ""):
        (run,) = runs(pasting(f"{before}{lines}\n"))
        (finding,) = run["findings"]
        assert finding["severity"] == "error" and not run["finished"]
        assert finding["lines"][0].endswith(" ".join(lines.splitlines()[-1].split()))


EMULATION = (
    "libtidl_onnxrt_EP loaded 0x1\n"
    "Final number of subgraphs created are : 1, - Offloaded Nodes - 10, Total Nodes - 10\n"
)


def in_float(text):
    warning = "[TIDL Import]  WARNING: tensor_bits = 32 -- Compiling for floating point\n"
    return text.partition("Running Calibration in Float")[0].rpartition("\n")[0] + "\n" + warning


@pytest.mark.parametrize("emulation", [EMULATION, EMULATION.partition("\n")[2]])
def test_all_that_the_compile_script_prints_is_one_compile(runs, emulation):
    clean = text_of("clean.log")
    (run,) = runs(in_float(clean) + emulation + clean + emulation)
    assert run["finished"] and not run["findings"]
    assert [each["finished"] for each in runs(clean + emulation + "Bus error\n")] == [True, False]


def test_a_compile_at_32_bits_is_for_a_pc_and_no_fault(runs):
    (run,) = runs(in_float(text_of("clean.log")))
    assert run["finished"] and rules(run) == ["option.pc-only"]


def test_the_summary_of_a_loops_body_is_no_compile(runs):
    body = (
        "Preliminary subgraphs created = 0\n"
        "Final number of subgraphs created are : 0, - Offloaded Nodes - 0, Total Nodes - 1\n"
    )
    (run,) = runs(2 * body + text_of("composed-old-clean.log"))
    assert_as_expected(run, "composed-old-clean.log")


@pytest.mark.parametrize(
    ("line", "rule"), [("", None), ("Skipping Range Collection", "log.uncalibrated")]
)
def test_the_standalone_importer(runs, line, rule):
    (run,) = runs(f"./tidl_model_import.out a.txt\n{line}\nSubgraph Compiled Successfully\n")
    assert rules(run) == [rule] * bool(rule) and run["finished"] == (not rule)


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


def test_verify_holds_the_stamp_against_the_very_build_of_an_sdk(cli, tmp_path):
    folder = shutil.copytree(SUITES / "artifacts" / "two-subgraphs", tmp_path / "made")
    for number in range(2):
        (folder / f"subgraph_{number}_tidl_net.bin").write_bytes(struct.pack("<I", 0x20250630))
        (folder / f"subgraph_{number}_tidl_io_1.bin").write_bytes(b"io")
    words = ("verify", folder / "model.onnx", folder, "--soc", "am68a", "--sdk", "11.0")
    assert "would refuse" in cli(*words)[1]
    assert "would refuse" not in cli(*words, "--tidl", "11_00_08_00")[1]


@pytest.mark.parametrize(("weights", "status"), [(30, 0), (60, 1)])
def test_verify_reads_the_memory_plan_and_sums_it(cli, tmp_path, weights, status):
    def half(space, size=0, base=0):
        return (
            f"{space}, DMA, 40(64), 40(64), 1(1), {size << 20:x}({size << 20:9}), 0, {base << 20:x}"
        )

    lines = [
        f"  OUT:{half('MSMC')} |||| {half('DDR', 2, 1)}",
        f"  WT:{half('DDR_PERSIST', weights - 1, 1)} |||| {half('L2')}",
        f"  IN: {half('DDR', 2, 1)} |||| {half('L2')}",
        f"  OUT:{half('MSMC')} |||| {half('DDR', 9)}",
    ]
    folder = shutil.copytree(SUITES / "artifacts" / "two-subgraphs", tmp_path / "made")
    for number in range(2):
        (folder / f"subgraph_{number}_tidl_net.bin").write_bytes(struct.pack("<I", 0x20251208))
        (folder / f"subgraph_{number}_tidl_io_1.bin").write_bytes(b"io")
        plan = folder / "tempDir" / f"subgraph_{number}_tidl_net" / "bufinfolog_0.txt"
        plan.parent.mkdir()
        plan.write_text("\n".join(lines))
    result = cli("verify", folder / "model.onnx", folder, "--soc", "am62a")
    assert result[0] == status and ("122 MiB" in result[1]) == bool(status)
    assert f"{weights}.0, {weights}.0 MiB of weights, and 3.0, 3.0 MiB" in result[1]
