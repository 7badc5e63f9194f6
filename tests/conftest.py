import pytest
from hypothesis import HealthCheck, settings

import suite_runner
from tidlcheck.cli.main import run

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
        status = run([str(word) for word in words])
        return status, *capsys.readouterr()

    return call
