"""tidlcheck inside other programs, on other systems, and beside other runs of itself."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import pytest

from helpers import AM62A, SAMPLES, assert_refused, chain, hostile

COMMAND = [sys.executable, "-m", "tidlcheck"]
CUT = SAMPLES / "cut_in_two.onnx"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, or /proc")


def run_script(script):
    prelude = f"import os, threading, tidlcheck\ndef check(): return tidlcheck.check({str(CUT)!r}, 'am62a', '9.2')\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_first_calls_from_many_threads():
    script = (
        "import sys; sys.setswitchinterval(1e-5)\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "print(len(set(ThreadPoolExecutor(8).map(lambda _: str(check()), range(8)))))"
    )
    assert run_script(script) == "1\n"


@on_linux
def test_a_fork_while_another_thread_checks():
    script = """
done = threading.Event()
def busy():
    while not done.is_set():
        check()
threading.Thread(target=busy).start()
for _ in range(2):
    if not (child := os.fork()):
        os._exit(0 if check().compiles else 1)
    print(os.waitpid(child, 0)[1])
done.set()
"""
    assert run_script(script) == "0\n0\n"


@on_linux
def test_the_helper_ends_with_a_killed_parent():
    script = (
        "import os, re; from tidlcheck.base import isolated;"
        "print(isolated.call(os.getpid), flush=True);"
        "isolated.call(re.match, '(a*)*b', 'a' * 100)"  # never lets another thread run
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        status = Path("/proc", parent.stdout.readline().decode().strip(), "status")
        while "State:\tR" not in status.read_text():
            time.sleep(0.01)
        parent.send_signal(signal.SIGKILL)
    for _ in range(1000):
        try:
            if "State:\tZ" in status.read_text():
                return
        except OSError:
            return
        time.sleep(0.01)
    os.kill(int(status.parent.name), signal.SIGKILL)
    pytest.fail("the helper still runs")


@pytest.mark.parametrize(
    "words", [[CUT, *AM62A], ["explain", "pool.kernel-stride"]], ids=["check", "explain"]
)
def test_python_without_docstrings(cli, words):
    environment = {**os.environ, "PYTHONOPTIMIZE": "2", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == cli(*words)


@pytest.mark.parametrize(
    "words", [[CUT, "--svg", "out"], ["fix", CUT, "-o", "out"]], ids=["check", "fix"]
)
def test_a_run_writes_nothing_but_its_output(tmp_path, words):
    places = (
        "HOME",
        "XDG_CACHE_HOME",
        "XDG_DATA_HOME",
        "XDG_CONFIG_HOME",
        "TMPDIR",
        "LOCALAPPDATA",
    )
    # In CI the runtime keeps its telemetry off by itself.
    environment = {"PATH": os.environ["PATH"], **dict.fromkeys(places, str(tmp_path))}
    subprocess.run(
        [*COMMAND, *words, *AM62A], cwd=tmp_path, env=environment, check=True, capture_output=True
    )
    assert [path.name for path in tmp_path.rglob("*") if "fontconfig" not in str(path)] == ["out"]


@on_linux
@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_closed_stream(tmp_path, closed):
    words = [*COMMAND, CUT, *AM62A, "--format", "json", "--svg", tmp_path / "p.svg"]
    done = subprocess.run(words, capture_output=True, preexec_fn=lambda: os.close(closed))
    assert done.returncode == 0 and b"error" not in done.stderr
    assert closed == 1 or json.loads(done.stdout)["passed"]


def test_a_stderr_that_nobody_reads(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [*COMMAND, CUT, *AM62A, "--format", "json", "--svg", tmp_path / "p.svg"]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=writing)
    os.close(writing)
    assert done.returncode == 0 and json.loads(done.stdout)["passed"]


def test_redirected_output_is_utf_8_in_any_locale(tmp_path):
    model = hostile("größe/层").save(tmp_path / "m.onnx")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [*COMMAND, model, *AM62A, "--format", "markdown"], capture_output=True, env=environment
    )
    assert "größe/层" in done.stdout.decode("utf-8")


def test_wildcards_are_expanded_where_the_shell_does_not(cli, tmp_path):
    for name in ("a[1].onnx", "b.onnx"):
        chain("Relu").save(tmp_path / name)
    assert "2 files: 2 passed" in cli("*.onnx", *AM62A)[1]
    assert_refused(cli("*.tflite", *AM62A), "No such file")


def test_a_model_on_another_drive(cli, tmp_path, monkeypatch):
    def relpath(path, start=None):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    settings = 'soc = "am62a"\nmeta-arch = "p"\n[[overrides]]\nfiles = ["cut*"]\ntidl = "10.1"'
    (tmp_path / "tidlcheck.toml").write_text(settings)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", relpath)
        status, out, _ = cli(CUT, "--write-baseline", "accepted.json")
    assert status == 0 and "10_01" in out


def test_runs_that_write_one_baseline_at_once_keep_all_entries(tmp_path):
    names = [f"{number}.tflite" for number in range(40)]
    for name in names:
        (tmp_path / name).write_bytes((SAMPLES / "classifier.tflite").read_bytes())
    words = [*COMMAND, *AM62A, "--write-baseline", "b.json"]
    runs = [
        subprocess.Popen([*words, *half], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for half in (names[::2], names[1::2])
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(json.loads((tmp_path / "b.json").read_text())["models"]) == len(names)
    assert len(list(tmp_path.iterdir())) == len(names) + 1


@pytest.mark.parametrize("flag", ["--write-baseline", "--svg"])
def test_an_output_that_is_a_link_stays_one(cli, tmp_path, flag):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").write_text("<svg/>" if flag == "--svg" else '{"version": 1}')
    (tmp_path / "link").symlink_to("kept/file")
    assert cli(CUT, *AM62A, flag, "link")[0] == 0
    assert (tmp_path / "link").is_symlink()
    assert "MaxPool" in (tmp_path / "kept" / "file").read_text()


def test_external_data_may_be_a_link_to_another_folder(cli, tmp_path):
    (tmp_path / "models").mkdir()
    onnx.save(
        onnx.load(CUT), tmp_path / "models/m.onnx", save_as_external_data=True, location="data"
    )
    (tmp_path / "models/data").rename(tmp_path / "cached")
    (tmp_path / "models/data").symlink_to(tmp_path / "cached")
    status, out, _ = cli("models/m.onnx", *AM62A)
    assert status == 0 and "missing" not in out
    assert cli("fix", "models/m.onnx", *AM62A, "-o", "out.onnx")[0] == 0


def test_two_pictures_cannot_share_a_file(cli, tmp_path):
    assert_refused(cli(CUT, *AM62A, "--svg", "p", "--html", "./p"), "both name")
    assert cli(CUT, *AM62A, "--svg", "p/", "--html", "p/")[0] == 0


def test_any_output_that_ends_in_a_slash_is_a_folder(cli, tmp_path):
    cli("fix", CUT, *AM62A, "-o", "new/")
    cli("meta-arch", SAMPLES / "detector.onnx", "-o", "new/")
    cli(CUT, *AM62A, "--write-baseline", "new/")
    written = {path.name for path in (tmp_path / "new").iterdir()}
    assert written == {"cut_in_two.onnx", "detector.prototxt", "tidlcheck-baseline.json"}


def test_ci_formats_name_a_model_from_the_root_and_tell_findings_apart(cli, tmp_path, monkeypatch):
    for folder in (".git", "ci", "models"):
        (tmp_path / folder).mkdir()
    chain("Relu", "Hardmax", "Relu", "Softsign").save(tmp_path / "models" / "x.onnx")
    monkeypatch.chdir(tmp_path / "ci")
    assert "file=models/x.onnx," in cli("../models/x.onnx", *AM62A, "--format", "github")[1]
    (run,) = json.loads(cli("../models/x.onnx", *AM62A, "--format", "sarif")[1])["runs"]
    hashes = {r["partialFingerprints"]["primaryLocationLineHash"] for r in run["results"]}
    assert len(hashes) == len(run["results"]) == 2
