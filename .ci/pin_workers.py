"""A plug-in that keeps each of pytest's workers on one core, as .ci/run does with a check."""

import os

CORES = [int(core) for core in os.environ["CORES"].split()]
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.sched_setaffinity(0, [CORES[int(worker.removeprefix("gw")) % len(CORES)]])
OWN = os.sched_getaffinity(0)


def pytest_runtest_setup(item):
    """A race between threads or processes hardly shows on one core."""
    os.sched_setaffinity(0, CORES if item.path.name == "test_hosts.py" else OWN)
