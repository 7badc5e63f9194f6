"""A network that cannot load, by the lower bounds on its memory."""

import numpy as np
import pytest

from helpers import check, findings
from sample_models.onnx_builder import Net
from tidlcheck.estimate.memory import Need, demands
from tidlcheck.targets.target import resolve_target

RULE = "fault.net-too-large"
PARTIAL = {"advanced_options:partial_init_during_compile": 1}


@pytest.mark.parametrize(
    ("soc", "tidl", "needs", "options", "full"),
    [
        ("am62a", "11.2", [(110, 0)], {}, []),
        ("am62a", "11.2", [(56, 0), (56, 0)], {}, ["persistent"]),
        ("am62a", "11.2", [(132, 0)], PARTIAL, []),
        ("am62a", "9.2", [(132, 0)], PARTIAL, ["persistent"]),
        ("am62a", "11.2", [(180, 0)], PARTIAL, ["shared"]),
        ("am62a", "11.2", [(60, 60), (1, 60)], {}, []),
        ("am62a", "9.2", [(60, 60)], {}, ["persistent"]),
        ("am62a", "11.2", [(1, 111)], {}, ["maps"]),
        ("am67a", "11.2", [(85, 0)], {}, ["persistent"]),
        ("am67a", "9.2", [(85, 0)], {}, []),
        ("am68pa", "8.2", [(125, 0)], {}, ["persistent"]),
        ("am68pa", "9.2", [(125, 0)], {}, []),
        ("am69a", "9.2", [(200, 200)], {}, []),
    ],
)
def test_which_heap_is_too_small(soc, tidl, needs, options, full):
    asked = demands(resolve_target(soc, tidl, options), [Need(*each) for each in needs])
    assert [demand.heap for demand in asked if demand.least > demand.size] == full


def test_the_weights_of_all_subgraphs_count_at_their_width():
    net = Net()
    x = net.input(1, 4096, 1, 1)
    weight = net.constant(np.zeros((4096, 4096, 1, 1), "float32"))
    for _ in range(2):
        x = net.op("Sign", net.op("Conv", x, weight))
    assert not findings(check(net, "am67a"), RULE)
    (finding,) = findings(check(net, "am67a", options={"tensor_bits": 16}), RULE)
    assert "66 MiB" in finding["message"] and "2 subgraphs" in finding["message"]
    assert "8 bits" in finding["remedy"] and finding["severity"] == "warning"


def test_feature_maps_count_unless_they_are_tiled_or_leave():
    net = Net()
    wide = net.conv(net.input(1, 3, 2048, 2048), 1, 32)
    assert not findings(check(net), RULE)
    net.conv(wide, 1, 1)
    assert "feature maps" in findings(check(net), RULE)[0]["message"]
    tiled = {"advanced_options:high_resolution_optimization": 1}
    assert not findings(check(net, options=tiled), RULE)
