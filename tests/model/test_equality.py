"""What the test of `fix` takes for equal."""

import numpy as np
import pytest

from tidlcheck.model.equality.comparison import compare
from tidlcheck.model.equality.tolerance import difference_of
from tidlcheck.model.equality.trials import Trial

RANDOM = np.random.default_rng(0)


def differs(expected, actual):
    return difference_of(expected, actual)[0] > 1


@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_masked_values_excuse_nothing(mask):
    expected = np.float32([0.1, 0.9, mask])
    assert differs(expected, np.float32([0.2, 0.9, mask]))
    assert not differs(expected, expected * np.float32(1 + 1e-6))


def test_coordinates_may_round_more_than_the_scores_beside_them():
    boxes, scores = RANDOM.uniform(-1, 640, (1, 4, 500)), RANDOM.uniform(0, 1e-4, (1, 80, 500))
    boxes[0, 0, 0] = 0
    expected = np.concatenate([boxes, scores], axis=1)
    assert not differs(expected, np.concatenate([boxes + 3e-4, scores + 2e-7], axis=1))
    assert differs(expected, np.concatenate([boxes, scores + 1e-5], axis=1))


def test_sequences_are_compared_value_by_value():
    expected = np.ones(5000, np.float32)
    changed = expected.copy()
    changed[100:4000] = 9
    assert differs([expected], [changed]) and differs([expected], [expected] * 2)
    assert not differs([expected], [expected + np.float32(1e-6)])


@pytest.mark.parametrize(
    ("error", "gain", "equal", "chaotic"),
    [(0.01, 1, False, 0), (0.01, 2000, True, 0), (0.5, 2000, False, 0), (0.5, 1e6, False, 1)],
)
def test_the_originals_own_noise_widens_the_tolerance_only_so_far(error, gain, equal, chaotic):
    def model(offset):
        return lambda feeds: {"y": 1 + offset + gain * (feeds["x"] - 1)}

    found = compare(model(0), model(error), [Trial({"x": np.ones(64)})], {})
    assert (found.equal, found.chaotic) == (equal, chaotic)


def test_one_wrong_value_in_a_large_output_is_found():
    expected = RANDOM.uniform(1, 2, (1, 3, 700, 900)).astype(np.float32)
    actual = expected.copy()
    assert not differs(expected, actual)
    actual[0, 2, 699, 899] += 0.1
    assert differs(expected, actual)
