import pytest

import suite_runner

pytestmark = suite_runner.ON_ONE_WORKER


@pytest.mark.parametrize("suite", suite_runner.NAMES)
def test_every_case_agrees(scored, suite):
    assert scored.disagreements(suite) == {}
