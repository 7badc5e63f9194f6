"""A short, seeded run of each fuzzer."""

import json
import os
import subprocess
import sys

import pytest

import fuzzing


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    "readers", [fuzzing.OF_MODELS, fuzzing.OF_OTHERS], ids=["models", "others"]
)
def test_a_damaged_file_gives_a_report_or_one_line(readers):
    command = [sys.executable, fuzzing.__file__, *readers, "--cases", "150"]
    # Each of numpy's threads reserves memory, which on many cores would use up the cap.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = json.loads(done.stdout)
    for reader in readers:
        assert outcomes[reader].keys() & {"0", "1"}, f"no {reader} got past the first checks"
