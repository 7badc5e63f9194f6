import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import suite_runner
from tidlcheck.base.isolated import GC_THRESHOLD
from tidlcheck.commands.main import run
from tidlcheck.workflow import baseline
from tidlcheck.workflow import settings as workflow_settings

pytest_plugins = ["in_browser"]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests load the runtime themselves
gc.set_threshold(GC_THRESHOLD)  # as the command has it
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scored(tmp_path_factory):
    """Each suite's disagreements, run once for all the tests that need them."""
    return suite_runner.Scores(tmp_path_factory.mktemp("suites"))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder, and gives its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIDLCHECK_DEBUG", "1")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def call(*words):
        # Each command is a process of its own, and may keep what it has read.
        baseline._read.cache_clear()
        workflow_settings._settings_in.cache_clear()
        status = run([str(word) for word in words])
        return status, *capsys.readouterr()

    return call
