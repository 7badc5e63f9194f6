"""Properties of the partition on random graphs, and quirks that no recorded case holds."""

from itertools import permutations

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import chain, check, findings, rules
from random_graphs import graphs
from sample_models.onnx_builder import Net
from tidlcheck.model.loading import load
from tidlcheck.targets.releases import releases
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.partition.merging import merged

TARGETS = st.fixed_dictionaries(
    {
        "tidl": st.sampled_from([release.version for release in releases().values()]),
        "ort_opt": st.sampled_from(["basic", "disable"]),
        "options": st.fixed_dictionaries(
            {
                "max_num_subgraphs": st.sampled_from([1, 2, 16]),
                "advanced_options:max_num_subgraph_nodes": st.sampled_from([0, 3]),
            }
        ),
    }
)


@given(graphs(), TARGETS)
def test_each_node_is_on_one_side_and_two_runs_agree(model, target):
    report = check(model, "am68a", **target)
    summary, nodes = report["summary"], report["nodes"]
    placed = [(name, s["index"]) for s in report["subgraphs"] for name in s["nodes"]]
    on_c7x = [(node["id"], node["subgraph"]) for node in nodes if node["subgraph"] is not None]
    assert sorted(placed) == sorted(on_c7x)
    assert all((node["subgraph"] is None) == bool(node["rules"]) for node in nodes)
    assert (summary["nodes"], summary["offloaded"]) == (len(nodes), len(placed))
    assert summary["subgraphs"] == len(report["subgraphs"])
    assert summary["subgraphs"] <= target["options"]["max_num_subgraphs"]
    explained = {name for finding in report["findings"] for name in finding["nodes"]}
    assert {node["id"] for node in nodes if node["rules"]} <= explained
    assert {**check(model, "am68a", **target), "path": report["path"]} == report


def merged_plainly(graph, groups):
    """As TIDL does it: search all pairs again after each merge."""
    groups = [list(group) for group in groups]
    while True:
        for host, guest in permutations(groups, 2):
            needs = {name for n in guest for name in n.inputs if not graph.tensors[name].stored}
            if needs and needs <= {name for node in host + guest for name in node.outputs}:
                host += guest
                groups.remove(guest)
                break
        else:
            return groups


@settings(max_examples=150)
@given(graphs(), st.randoms(use_true_random=False))
def test_merging_agrees_with_the_plain_search(tmp_path_factory, model, random):
    path = tmp_path_factory.getbasetemp() / "merged.onnx"
    onnx.save(model, path)
    graph = load(path, resolve_target("am62a", ort_opt="disable"))
    groups = [[]]
    for node in graph.nodes:
        if random.random() < 0.9:
            groups[-1].append(node)
        if random.random() < 0.7:
            groups.append([])
    groups = [group for group in groups if group]
    random.shuffle(groups)
    assert merged(graph, groups) == merged_plainly(graph, groups)


def test_a_denied_node_of_the_post_processing_needs_a_kernel_like_any_other(tmp_path):
    net = Net(opset=19, ir_version=9)
    head = net.conv(net.input(1, 4, 8, 8), 4, 4)
    result = net.op("Reshape", head, net.integers(1, -1))
    file = tmp_path / "heads.prototxt"
    file.write_text(f'caffe_ssd {{ box_input: "{head}" output: "{result}" }}')
    options = {
        "object_detection:meta_layers_names_list": str(file),
        "object_detection:meta_arch_type": 3,
    }
    assert "model.no-cpu-kernel" not in rules(check(net, options=options))
    assert "model.no-cpu-kernel" in rules(check(net, options={**options, "deny_list": "Reshape"}))


def test_later_builds_pass_over_a_graph_input_at_a_named_place():
    net = Net(opset=17)
    x = net.input(1, 4, 8)
    centred = net.op("Sub", net.op("ReduceMean", x, axes=[-1]), x)
    variance = net.op("ReduceMean", net.op("Pow", centred, net.constant(2)), axes=[-1])
    net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, net.constant(1e-5))))
    model = net.model()
    del model.graph.node[3].attribute[:]  # only a match looks for the axes that this lacks
    assert findings(check(model, tidl="11_02_12_00", ort_opt="disable"), "fusion.layernorm-crash")


def convolution(kernel, stride, pad):
    net = Net()
    net.conv(net.input(1, 4, 16, 16), 4, 4, kernel, stride, pads=[pad] * 4)
    return net


def deconvolution(**attributes):
    net = Net()
    inputs = net.input(1, 4, 8, 8), net.weight(4, 4, 3, 3)
    net.op("ConvTranspose", *inputs, kernel_shape=[3, 3], strides=[2, 2], **attributes)
    return net


@pytest.mark.parametrize(
    ("net", "tidl", "offloaded", "uncertain"),
    [
        (convolution(4, 4, 1), "9.1", 1, True),
        (convolution(4, 4, 1), "9.2", 1, False),
        (convolution(4, 4, 1), "10.0", 0, True),
        (convolution(4, 4, 1), "11.2", 0, False),
        (convolution(5, 4, 1), "10.0", 0, False),
        (deconvolution(), "9.2", 0, True),
        (deconvolution(pads=[0] * 4), "9.2", 0, False),
    ],
)
def test_doubt_reaches_as_far_as_the_evidence_leaves_it(net, tidl, offloaded, uncertain):
    report = check(net, "am68a", tidl, ort_opt="disable")
    assert (report["summary"]["offloaded"], report["uncertain"]) == (offloaded, uncertain)


def test_ceil_mode_is_a_fault_only_where_it_changes_the_size():
    def faulty(side):
        net = chain(shape=(1, 4, side, side))
        window = {"kernel_shape": [2, 2], "strides": [2, 2], "dilations": [2, 2]}
        net.op("MaxPool", "x", ceil_mode=1, **window)
        return "fault.pool-ceil-mode" in rules(check(net, tidl="9.2"))

    assert faulty(8) and not faulty(9)


def test_the_newest_line_keeps_the_notes_of_the_build_that_stands_in_for_it():
    net = chain("Relu")
    net.many("TopK", 2, "relu0_out", net.integers(2))
    report = check(net, "am68a", "12.0")
    assert "fault.topk-ties" in rules(report) and report["uncertain"]
