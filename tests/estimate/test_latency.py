"""The time estimate, and the budgets that rest on it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings
from sample_models.onnx_builder import Net
from sample_models.tflite_builder import Lite

CHIPS = ("am62a", "am67a", "am68pa", "am68a", "am69a")
STAGES = ((16, 2), (32, 2), (32, 1), (64, 2), (64, 1))
# As version 2 of the format has it. Every later tidlcheck must open this.
STORED = """{"version": 2, "models": [{"path": "m.onnx", "soc": "am62a", "tidl": "11.2",
"subgraphs": 1, "macs": 1000000000, "cpu_macs": 0, "weight_bytes": 100, "findings": []}]}"""


def network(side=224, stages=STAGES, batch=1):
    net = Net()
    x, channels = net.input(batch, 3, side, side), 3
    for index, (filters, stride) in enumerate(stages):
        x = net.conv(x, channels, filters, stride=stride, name=f"/stage{index}/conv/Conv")
        x, channels = net.op("Relu", x, name=f"/stage{index}/act/Relu"), filters
    return net


def ms(model, **arguments):
    return check(model, **arguments)["summary"]["ms"]


def test_the_parts_add_up_and_lie_within_the_range():
    report = check(SAMPLES / "cut_in_two.onnx")
    latency, total = report["latency"], report["summary"]["ms"]
    parts = [latency[key] for key in ("c7x_ms", "cpu_ms", "handover_ms")]
    assert min(parts) > 0 and sum(parts) == pytest.approx(total, rel=0.01)
    assert latency["low_ms"] < total < latency["high_ms"]
    of_nodes = sum(node["ms"] for node in report["nodes"])
    assert of_nodes == pytest.approx(total - latency["handover_ms"], rel=0.01)


@given(
    st.sampled_from(CHIPS),
    st.sampled_from([32, 100, 256]),
    st.lists(st.tuples(st.integers(2, 70), st.integers(1, 2)), min_size=3, max_size=4),
)
def test_more_work_is_never_faster(soc, side, stages):
    usual = ms(network(side, stages), soc=soc)
    assert ms(network(2 * side, stages), soc=soc) > usual
    for options in ({"tensor_bits": 16}, {"deny_list:layer_name": "/stage1/conv/Conv"}):
        assert ms(network(side, stages), soc=soc, options=options) > usual


@pytest.mark.parametrize("soc", CHIPS)
def test_the_format_makes_no_difference(soc):
    lite = Lite()
    x = lite.input(1, 224, 224, 3)
    for filters, stride in STAGES:
        x = lite.conv(x, filters, stride=stride)
    assert ms(lite, soc=soc) == pytest.approx(ms(network(), soc=soc), rel=0.02)


def test_unknown_sizes_give_no_figure_and_pass_no_budget(cli):
    report = check(SAMPLES / "dynamic_input.onnx")
    assert (report["summary"]["ms"], report["latency"]) == (None, None)
    assert {node["ms"] for node in report["nodes"]} == {None}
    ignored = ("--ignore", "input.dynamic-shape", "--ignore", "partition.nothing-offloaded")
    assert cli(SAMPLES / "dynamic_input.onnx", *AM62A, *ignored)[0] == 0
    assert cli(SAMPLES / "dynamic_input.onnx", *AM62A, *ignored, "--max-ms", 1000)[0] == 1


@pytest.mark.parametrize(
    ("net", "options", "why"),
    [(network(batch=2), {}, "a batch"), (network(), {"tensor_bits": 16}, "16 bits")],
)
def test_what_was_never_measured_widens_the_range(net, options, why):
    usual, unusual = check(network())["latency"], check(net, options=options)["latency"]
    assert (usual["untested"], unusual["untested"]) == ([], [why])
    assert unusual["high_ms"] / unusual["low_ms"] > usual["high_ms"] / usual["low_ms"]


def test_causes_are_ordered_by_the_time_that_they_cost():
    net = Net()
    x = net.conv(
        net.op("Hardmax", net.op("Hardmax", net.conv(net.input(1, 3, 64, 64), 3, 1))), 1, 64
    )
    net.conv(net.op("MaxPool", x, kernel_shape=[5, 5]), 64, 4)
    report = check(net)
    assert [f["rule"] for f in findings(report)][:2] == ["pool.kernel-stride", "op.unsupported"]


def test_the_budget_is_a_flag_and_a_setting(cli, tmp_path):
    estimate = ms(network().save(tmp_path / "m.onnx"))
    assert cli("m.onnx", *AM62A, "--max-ms", estimate * 1.01)[0] == 0
    status, out, _ = cli("m.onnx", *AM62A, "--max-ms", estimate * 0.99)
    assert status == 1 and "max-ms" in out and "estimated" in out.splitlines()[-1]
    (tmp_path / "tidlcheck.toml").write_text(f"max-ms = {estimate / 2}")
    assert cli("m.onnx", *AM62A)[0] == 1


@pytest.mark.parametrize("budget", ["nan", "-1", "fast"])
def test_a_budget_that_is_no_time_is_refused(cli, budget):
    assert_refused(cli(SAMPLES / "classifier.onnx", *AM62A, f"--max-ms={budget}"), "max-ms")


def test_a_baseline_fails_on_growth_but_not_on_time(cli, tmp_path):
    def status(net, *more):
        net.save(tmp_path / "m.onnx")
        return cli("m.onnx", *AM62A, "--baseline", "b.json", *more)[0]

    network().save(tmp_path / "m.onnx")
    cli("m.onnx", *AM62A, "--write-baseline", "b.json")
    assert [status(network(side)) for side in (240, 256)] == [0, 1]
    assert status(network(64, (*STAGES, (64, 1)))) == 1  # more weights, in fewer MACs
    assert status(network(), "-O", "advanced_options:quantization_scale_type=4") == 0
    (tmp_path / "b.json").write_text(STORED)
    assert status(network()) == 1


def test_verbose_names_the_costliest_layers_and_modules(cli, tmp_path):
    network().save(tmp_path / "m.onnx")
    layers, modules = cli("m.onnx", *AM62A, "-v")[1].split("costliest modules")
    assert "/stage4/conv/Conv" in layers and "arithmetic" in layers
    assert "stage4" in modules and "/" not in modules


def test_compare_ranks_any_number_of_candidates(cli, tmp_path):
    names = [network(side).save(tmp_path / f"{side}.onnx").name for side in (224, 64, 128)]
    ranking = json.loads(cli("compare", *names, *AM62A, "--format", "json")[1])["ranking"]
    assert [names[index] for index in ranking] == ["64.onnx", "128.onnx", "224.onnx"]


def test_a_model_that_takes_no_time_has_a_page(cli, tmp_path):
    chain("Identity").save(tmp_path / "m.onnx")
    assert check(tmp_path / "m.onnx")["summary"]["ms"] == 0
    assert cli("m.onnx", *AM62A, "-v", "--html", "page.html")[2] == "wrote page.html\n"


def test_cores_share_a_batch_but_not_a_frame(cli, tmp_path):
    def on_c7x(batch, mode, cores):
        options = {"advanced_options:inference_mode": mode, "advanced_options:num_cores": cores}
        return check(network(batch=batch), "am69a", options=options)["latency"]["c7x_ms"]

    assert on_c7x(1, 0, 1) * 0.9 < on_c7x(4, 1, 4) < on_c7x(4, 0, 1) / 2
    assert on_c7x(1, 2, 4) == on_c7x(1, 0, 1)
    split = ("-O", "advanced_options:inference_mode=2", "-O", "advanced_options:num_cores=4")
    assert "for one core" in cli(network().save(tmp_path / "m.onnx"), "--soc", "am69a", *split)[1]


def test_small_groups_cost_more_than_their_few_products():
    def grouped(groups):
        net = Net()
        weight = net.weight(256, 256 // groups, 3, 3)
        net.op("Conv", net.input(1, 256, 7, 7), weight, group=groups, kernel_shape=[3, 3])
        return check(net)["latency"]["c7x_ms"]

    assert grouped(64) > grouped(8)


def test_the_estimate_is_of_the_whole_call_from_python():
    assert ms(network()) > ms(network(), runtime="tidl-rt") + 0.5
