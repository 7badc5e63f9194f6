"""The command as a process: what it imports, and how it ends when its surroundings fail."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from helpers import AM62A, SAMPLES, assert_refused, check, findings
from tidlcheck.base import isolated

COMMAND = [sys.executable, "-m", "tidlcheck"]
CUT = SAMPLES / "cut_in_two.onnx"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices and limits")


def imported_by(*arguments):
    """The packages, and whether a helper process was started."""
    script = (
        "import sys; from tidlcheck.base import isolated; from tidlcheck.commands.main import run;"
        "assert run(sys.argv[1:]) == 0;"
        "print(bool(isolated._helper), *{name.split('.')[0] for name in sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    started, *packages = done.stdout.decode().splitlines()[-1].split()
    return set(packages), started == "True"


def test_tflite_needs_neither_onnx_nor_its_runtime():
    packages, started = imported_by(SAMPLES / "classifier.tflite", *AM62A)
    assert "tflite" in packages
    assert not started and packages.isdisjoint({"onnx", "onnxruntime"})


def test_a_plain_check_imports_only_what_it_needs():
    packages, started = imported_by(SAMPLES / "classifier.onnx", *AM62A)
    assert started and packages.isdisjoint({"numpy", "networkx", "onnx", "rich", "yaml"})


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_imports_nothing_heavy(flag):
    packages, started = imported_by(flag)
    assert "typer" in packages
    assert not started and packages.isdisjoint({"numpy", "networkx", "onnx", "yaml"})


def test_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, CUT, *AM62A], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


@on_linux
def test_a_full_disk_under_stdout():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, CUT, *AM62A], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.count(b"\n") == 1 and b"No space left" in done.stderr


@on_linux
@pytest.mark.parametrize("flag", ["--svg", "--html", "--write-baseline"])
def test_a_write_that_fails_leaves_the_old_file(tmp_path, flag):
    import resource

    picture = tmp_path / f"output.{flag[2:].replace('write-baseline', 'json')}"
    old = '{"version": 1}'
    picture.write_text(old)
    done = subprocess.run(
        [*COMMAND, SAMPLES / "classifier.tflite", *AM62A, flag, picture],
        capture_output=True,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 2
    assert done.stderr.count(b"\n") == 1 and b"File too large" in done.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(picture.name, old)]


@on_linux
@pytest.mark.parametrize(
    ("number", "status"),
    [(signal.SIGINT, 130), (signal.SIGTERM, 143), (getattr(signal, "SIGHUP", 0), 129)],
)
def test_an_interruption_leaves_nothing_behind(tmp_path, number, status):
    with subprocess.Popen(
        [*COMMAND, *[CUT] * 2000, *AM62A],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, number)
        _, err = process.communicate()
    assert (process.returncode, err) == (status, b"")
    assert list(tmp_path.glob(".tidlcheck*")) == []


@pytest.fixture
def crashing(monkeypatch):
    """Makes the helper process really abort in the calls that the test picks."""
    call = isolated._ask

    def choose(picked):
        def abort_or_call(job):
            return call(os.abort if picked(job.func.__name__, job.args) else job)

        monkeypatch.setattr(isolated, "_ask", abort_or_call)

    return choose


def test_a_crash_in_the_runtime_gives_an_uncertain_report(crashing):
    crashing(lambda function, arguments: function == "read" and arguments[1].optimise)
    report = check(CUT)
    assert report["uncertain"] and report["summary"]["subgraphs"] == 2
    assert "crashed" in findings(report, "model.rewrites-unknown")[0]["message"]


def test_a_crash_in_onnx_gives_a_message(cli, crashing):
    crashing(lambda function, _: function == "read")
    assert_refused(cli(CUT, *AM62A), "crashes on it")


def test_a_crash_in_graphviz_gives_a_message(cli, crashing, tmp_path):
    crashing(lambda function, _: function == "lay_out")
    status, _, err = cli(CUT, *AM62A, "--svg", "p.svg")
    assert status == 2 and "Graphviz failed" in err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("flag", ["--svg", "--html", "--write-baseline"])
def test_no_output_replaces_the_model(cli, tmp_path, flag):
    model = tmp_path / "model"
    model.write_bytes(CUT.read_bytes())
    status, _, err = cli(model, *AM62A, flag, "./model")
    assert status == 2 and "one of the inputs" in err
    assert model.read_bytes() == CUT.read_bytes()


def test_no_output_replaces_any_other_input(cli, tmp_path):
    model = onnx.load(SAMPLES / "detector.onnx")
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    (tmp_path / "heads").write_bytes((SAMPLES / "detector.prototxt").read_bytes())
    (tmp_path / "m.yaml").write_text("session:\n  model_path: m.onnx\n")
    (tmp_path / "tidlcheck.toml").write_text('baseline = "accepted"\n')
    for _ in range(2):  # a baseline alone may replace itself
        assert cli("m.onnx", *AM62A, "--write-baseline", "accepted")[0] == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    target = "m.onnx", *AM62A, "--meta-arch", "heads", "--meta-arch-type", 6
    for words in (
        ("meta-arch", "m.yaml", "-o", "m.onnx"),
        ("meta-arch", "m.yaml", "-o", "m.yaml"),
        ("meta-arch", "m.onnx", "-o", "weights"),
        ("fix", *target, "-o", "heads"),
        (*target, "--svg", "weights"),
        (*target, "--html", "heads"),
        (*target, "--svg", "accepted"),
        (*target, "--svg", "tidlcheck.toml"),
        ("fix", *target, "-o", "accepted"),
    ):
        status, _, err = cli(*words)
        assert status == 2 and "one of the inputs" in err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_path_that_ends_in_a_slash_is_a_folder(cli, tmp_path):
    assert cli(CUT, *AM62A, "--svg", "report/")[0] == 0
    assert (tmp_path / "report" / "cut_in_two.svg").is_file()
