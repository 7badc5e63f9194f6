import pytest

import suite_runner


@pytest.mark.parametrize("suite", suite_runner.NAMES)
def test_every_case_agrees(scored, suite):
    assert scored.disagreements(suite) == {}
