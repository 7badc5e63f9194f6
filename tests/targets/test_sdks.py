"""SDKs, images, and the options that each build has."""

import json
import re

import pytest

import tidlcheck
from helpers import SAMPLES, assert_refused, chain, check, findings
from tidlcheck.targets.catalogue import catalogue
from tidlcheck.targets.options import specs
from tidlcheck.targets.releases import find_release
from tidlcheck.targets.sdks import sdks
from tidlcheck.targets.target import resolve_target
from tidlcheck.tidl.rulebook.row_files import all_rows

MODEL = SAMPLES / "classifier.onnx"


@pytest.mark.parametrize(
    ("soc", "sdk", "tidl", "build", "words"),
    [
        ("am62a", "10.1", None, "10_01_00_02", "needs no patch"),
        ("am62a", "SDK 10_01_00_05", None, "10_01_00_02", "needs no patch"),
        ("am62a", "10.1", "10_01_04_00", "10_01_04_00", "Only its new features"),
        ("am62a", "11.01.07.05", "11.2", "11_02_07_00", "update_target.sh"),
        ("am62a", "9.1", "09_01_04_00", "09_01_04_00", "lacks that build"),
        ("tda4vm", "11.0", "11.0", "11_00_06_00", "needs no patch"),
        ("tda4vm", "11.2", None, "11_02_04_00", "needs no patch"),
        ("am67a", "11.2", None, "11_02_12_00", "assumed"),
        ("am67a", "11.02.01", None, "11_02_16_00", "needs no patch"),
        ("am67a", None, "11.2.1", "11_02_16_00", "SDK 11.2.1"),
        ("am62a", None, "11_01_07_05", "11_01_06_00", "SDK 11.1"),
        (None, "beagley ai", None, "11_02_16_00", "Armbian"),
        (None, "BeagleBone-AI-64", None, "08_02_00_05", "needs no patch"),
        ("am62a", "pd25.1.0", None, "11_00_07_00", "refuses 11_01_06_00"),
        ("am62a", None, "11.2", "11_02_04_00", "on SDK 11.1 take 11_02_05_00"),
    ],
)
def test_the_report_names_the_tools_and_the_firmware(soc, sdk, tidl, build, words):
    report = tidlcheck.check(MODEL, soc, tidl, sdk=sdk)
    assert report.to_dict()["tidl"] == build and words in " ".join(str(report).split())
    assert not findings(report.to_dict(), "release.not-for-chip")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--soc", "am62a", "--sdk", "11.2"), "no SDK 11.2 for the AM62A"),
        (("--soc", "am62a", "--sdk", "beagley-ai"), "is for the AM67A"),
        (("--soc", "am62a", "--sdk", "10.1", "--tidl", "9.2"), "its tools are 10_01_00_02"),
        (("--soc", "am68a", "--sdk", "10.0", "--tidl", "10_00_07_00"), "refuses"),
        (("--soc", "am68a", "--sdk", "11_02_17_00"), "for --tidl"),
        (("--soc", "am68a", "--sdk", "debian"), "unknown SDK"),
        (("--sdk", "10.1"), "--soc"),
        (("--soc", "am68a", "--runtime", "tvm"), "tidl-rt"),
    ],
)
def test_what_cannot_go_together_is_refused(cli, flags, words):
    assert_refused(cli(MODEL, *flags), words)


def test_no_number_of_an_sdk_hides_a_build_and_each_has_rules():
    builds = {build for sdk in sdks() for build in sdk.builds}
    assert all(find_release(build)[1] == build for build in builds)
    assert all(resolve_target("am68pa", build).sdk is None for build in builds)


@pytest.mark.parametrize(
    ("settings", "flags", "builds"),
    [
        ('soc = "am62a"\nsdk = 10.1', (), ["10_01_00_02"]),
        ('sdk = "beagley-ai"', (), ["11_02_16_00"]),
        ('soc = "am62a"\nsdk = "10.1"', ("--tidl", "9.2"), ["09_02_06_00"]),
        ('soc = "am62a"\ntidl = "9.2"', ("--sdk", "11.1"), ["11_01_06_00"]),
        ('soc = "am67a"\ntidl = "11.02.01.03"', (), ["11_02_16_00"]),
        (
            'sdk = "10.0"\ntargets = [{soc = "am62a"}, {soc = "am67a", sdk = "11.2.1"}]',
            (),
            ["10_00_02_00", "11_02_16_00"],
        ),
        ('targets = [{soc = "am62a"}, {soc = "am67a"}]', ("--sdk", "beagley-ai"), ["11_02_16_00"]),
    ],
)
def test_in_the_settings(cli, tmp_path, settings, flags, builds):
    (tmp_path / "tidlcheck.toml").write_text(settings)
    chain("Relu").save(tmp_path / "m.onnx")
    models = json.loads(cli("m.onnx", *flags, "--format", "json")[1])["models"]
    assert [model["tidl"] for model in models] == builds


@pytest.mark.parametrize(
    ("option", "tidl", "uncertain"),
    [
        ("advanced_options:temp_buffer_dir", "10.1", [True]),
        ("advanced_options:temp_buffer_dir", "10.0", [False]),
        ("advanced_options:graph_optimization_level", "11_02_12_00", [False]),
        ("advanced_options:graph_optimization_level", "11_02_13_00", []),
        ("advanced_options:c7x_firmware_version", "09_02_09_00", []),
        ("deny_list:layer_name", "8.2", [False]),
    ],
)
def test_an_option_of_a_later_build(option, tidl, uncertain):
    report = check(chain("Relu"), "am68pa", tidl, options={option: 1})
    assert [each["uncertain"] for each in findings(report, "option.not-in-release")] == uncertain


def test_no_row_advises_an_option_that_its_release_lacks():
    for row in (row for row in all_rows() if row.rule):
        entry = catalogue()[row.rule]
        for release in {release for case in row.cases for release in case.releases}:
            remedy = row.remedy or entry.older.get(release) or entry.remedy
            options = entry.options if row.options is None else row.options
            words = {*re.findall(r"[\w:]+", remedy), *options}
            tested = {test.name.partition(".")[2] for test in row.when}
            lacking = {
                name
                for name, spec in specs().items()
                if release not in spec.releases and {name, name.partition(":")[2]} & words
            }
            assert not lacking or tested & {name.partition(":")[2] for name in specs()}, (
                row.where,
                release,
                lacking,
            )


def test_a_release_without_deny_lists_by_name_denies_the_operator():
    net = chain("Relu")
    net.op(
        "Resize",
        net.conv(net.input(1, 4, 8, 8), 3, 4),
        "",
        net.constant([1, 1, 2, 2]),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    model = net.model()
    model.opset_import[0].version, model.ir_version = 11, 7
    texts = [json.dumps(check(model, "am68pa", tidl)["findings"]) for tidl in ("8.2", "9.2")]
    assert ["layer_name" in text for text in texts] == [False, True]
