"""The tools' config.yaml, the standalone importer's config, and TIDL-RT."""

import json

import numpy as np
import pytest

from helpers import AM62A, SAMPLES, assert_refused, chain, check, findings
from row_cases import lite
from sample_models.onnx_builder import Net

RT = {"runtime": "tidl-rt"}


def with_tail(height=8):
    net = Net()
    x = net.op("Relu", net.conv(net.input(1, 3, height, 8), 3, 4), name="features")
    net.op("Relu", net.op("Sign", x))
    return net


def models(cli, *words):
    return json.loads(cli(*words, "--format", "json")[1])["models"]


class TestExample:
    @pytest.fixture(autouse=True)
    def config(self, tmp_path):
        (tmp_path / "in").mkdir()
        for name in "abc":
            chain("Relu", "Sigmoid").save(tmp_path / "in" / f"{name}.onnx")
        (tmp_path / "in" / "config.yaml").write_text(
            'compile_options: {"deny_list": "Sigmoid"}\nmodels:\n'
            "  a: {path: a.onnx, runtime: onnxrt}\n"
            '  b: {path: b.onnx, runtime: onnxrt, compile_options: {"deny_list": "Tanh"}}\n'
            "  c: {path: c.onnx, runtime: onnxrt, soc: J721E}\n"
            "  d: {path: a.onnx, runtime: tvmrt}\n"
            "  e: {path: missing.onnx, runtime: onnxrt}\n"
        )

    def test_every_model_is_checked_or_named(self, cli):
        _, out, err = cli("in/config.yaml", *AM62A, "--format", "json")
        a, b, missing = json.loads(out)["models"]
        assert [each["summary"]["offloaded"] for each in (a, b)] == [1, 2] and missing["error"]
        assert "only for the J721E" in err and "TVM" in err

    def test_other_commands_take_one_of_them(self, cli):
        assert_refused(cli("fix", "in/config.yaml", *AM62A, "-o", "x.onnx"), "several models")
        (b,) = models(cli, "in/b.onnx", "--config", "in/config.yaml", *AM62A)
        assert b["summary"]["offloaded"] == 2


class TestImporter:
    @pytest.fixture
    def imported(self, cli, tmp_path):
        def run(lines, net=None, status=None):
            (net or with_tail()).save(tmp_path / "m.onnx")
            text = f'\ufeffinputNetFile = "m.onnx" # a "comment"\r\nmodelType = 2\r\n{lines}'
            (tmp_path / "import").write_bytes(text.encode())
            return cli("import", *AM62A) if status else models(cli, "import", *AM62A)[0]

        return run

    def test_a_refused_tail_stops_it_and_the_advised_outputs_cure_that(self, imported):
        report = imported("")
        (finding,) = findings(report, "op.unsupported")
        assert not report["compiles"] and finding["uncertain"] and report["runtime"] == "tidl-rt"
        advised = finding["remedy"].partition("Or set ")[2].partition(", and")[0]
        cured = imported(advised)
        assert cured["compiles"] and cured["uncertain"] and cured["summary"]["nodes"] == 2

    def test_it_may_begin_inside_the_model(self, imported):
        assert imported('inDataNamesList = "features_out"', with_tail())["summary"]["nodes"] == 2

    def test_its_sizes_fix_an_open_input(self, imported):
        lines = "inWidth = 8\ninHeight = 16\ninNumChannels = 3\noutDataNamesList = features_out"
        assert imported(lines, with_tail("height"))["compiles"]

    @pytest.mark.parametrize("line", ["numParamBits=16", "numparambits = 16"])
    def test_a_key_that_the_importer_would_skip_is_named(self, imported, line):
        assert "numParamBits = " in findings(imported(line), "option.misread")[0]["message"]

    @pytest.mark.parametrize(
        ("line", "words"),
        [
            ("modelType = 0", "Caffe"),
            ("numParamBits = x", "whole numbers"),
            ("outDataNamesList = features_ou", "features_out"),
        ],
    )
    def test_what_cannot_be_used_is_refused(self, imported, line, words):
        assert_refused(imported(line, status=2), words)

    def test_its_keys_become_options(self, imported):
        assert findings(imported("numFeatureBits = 32", chain("Relu")), "option.pc-only")


def test_tidl_rt_has_its_own_tflite_table():
    for op, constants, is_its_own in (("RELU6", (), True), ("PRELU", [np.ones(4, "f4")], False)):
        offloaded = [
            check(lite(op, constants=constants), **how)["summary"]["offloaded"] for how in ({}, RT)
        ]
        assert offloaded == [not is_its_own, is_its_own]


def test_tidl_rt_keeps_a_large_average_pool_and_ignores_the_runtimes_limits():
    net = Net()
    net.op("AveragePool", net.input(1, 4, 7, 7), kernel_shape=[7, 7])
    assert check(net)["compiles"] and findings(check(net, **RT), "pool.kernel-stride")
    model = chain("Relu").model()
    model.ir_version = 10
    assert (
        not check(model)["compiles"]
        and check(model, options={"deny_list": "Relu"}, **RT)["compiles"]
    )


def test_prepare_for_tidl_rt_gives_one_piece_or_nothing(cli, tmp_path):
    words = (*AM62A, "--runtime", "tidl-rt", "--inputs", "random", "-o")
    status, out, _ = cli("prepare", SAMPLES / "cut_in_two.onnx", *words, "whole")
    assert status == 0 and "TIDL-RT loads" in " ".join(out.split())
    net = Net()
    net.op("Hardmax", net.conv(net.input(1, 3, 8, 8), 3, 4))
    status, out, _ = cli("prepare", net.save(tmp_path / "m.onnx"), *words, "none")
    assert (
        status == 1 and "1 CPU node" in " ".join(out.split()) and not (tmp_path / "none").exists()
    )
