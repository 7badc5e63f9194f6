"""Each way of installing, in a fresh environment outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from helpers import AM62A, ROOT, SAMPLES

pytestmark = pytest.mark.install
PYTHONS = os.environ.get("INSTALL_PYTHONS", "").split() or [sys.executable]


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(scripts, source):
    """By uv, which links the dependencies in. The hook and keep-runtime are installed by pip."""
    run(sys.executable, "-m", "uv", "pip", "install", "--python", scripts / "python", source)


def git(folder, *arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    return run("git", *identity, *arguments, cwd=folder)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    git(folder, "init")
    git(folder, f"--work-tree={ROOT}", "add", "--all")
    git(folder, "commit", "-m", "Snapshot")
    git(folder, "checkout", "--", ".")
    return folder


@pytest.fixture(scope="module")
def sources(repository, tmp_path_factory):
    built = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", built, repository)
    (wheel,), (sdist,) = built.glob("*.whl"), built.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{repository.as_uri()}"}


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_it_installs_and_draws_without_a_system_graphviz(sources, tmp_path, python, source):
    scripts = tmp_path / "venv" / "bin"
    run(python, "-m", "venv", "--without-pip", scripts.parent)
    install(scripts, sources[source])
    models = SAMPLES / "cut_in_two.onnx", SAMPLES / "classifier.tflite"
    command = scripts / "tidlcheck", *models, *AM62A, "--svg", "out", "--html", "out"
    out = run(*command, cwd=tmp_path, env={"PATH": str(scripts)})
    assert "2 files: 2 passed" in out
    assert "4:MaxPool" in (tmp_path / "out" / "cut_in_two.svg").read_text()
    shutil.rmtree(scripts.parent)


def test_the_hook_passes_a_static_model_and_stops_a_dynamic_one(repository, tmp_path):
    team, revision = tmp_path / "team", git(repository, "rev-parse", "HEAD").strip()
    team.mkdir()
    git(team, "init")
    (team / ".pre-commit-config.yaml").write_text(
        f"repos:\n- repo: {repository.as_uri()}\n  rev: {revision}\n  hooks:\n"
        "  - id: tidlcheck\n    args: [--soc, am62a, --tidl, '11.2']\n"
    )

    def hook(*samples):
        for name in samples:
            shutil.copy(SAMPLES / name, team / name.upper())
        git(team, "add", "--all")
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "cache")}
        command = [sys.executable, "-m", "pre_commit", "run"]
        return subprocess.run(command, cwd=team, env=environment, capture_output=True, text=True)

    static = hook("classifier.onnx", "classifier.tflite", "detector.prototxt")
    assert static.returncode == 0 and static.stdout.count(" on AM62A, ") == 2
    dynamic = hook("dynamic_input.onnx")
    assert dynamic.returncode == 1 and "next: tidlcheck fix DYNAMIC_INPUT.ONNX" in dynamic.stdout


def test_keep_runtime_leaves_the_gpu_build_alone(repository, tmp_path):
    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    run(scripts / "pip", "install", "--no-compile", repository / "keep-runtime")
    command = scripts / "tidlcheck", SAMPLES / "cut_in_two.onnx", *AM62A
    without = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert without.returncode == 2 and without.stderr.count("\n") == 1 and "pipx" in without.stderr
    run(scripts / "pip", "install", "--no-compile", "onnxruntime-gpu>=1.23,<1.33")
    run(scripts / "pip", "uninstall", "--yes", "tidlcheck")
    run(scripts / "pip", "install", "--no-compile", repository / "keep-runtime")
    code = "import onnxruntime; print(onnxruntime.get_available_providers())"
    assert "CUDAExecutionProvider" in run(scripts / "python", "-c", code)
    assert "(onnxruntime-gpu)" in run(*command, "--format", "json", cwd=tmp_path)
    run(scripts / "tidlcheck", "fix", *command[1:], "-o", "fixed.onnx", cwd=tmp_path)
    run(scripts / "pip", "check")
    shutil.rmtree(scripts.parent)
