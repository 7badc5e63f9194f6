"""The packages import one way, and the docs and samples are current."""

import ast
import graphlib
import os
import re
import subprocess
import sys

import pytest

import tidlcheck
from docs import refresh
from helpers import ROOT, SAMPLES, assert_refused, check
from sample_models.build import build
from tidlcheck.base import bounds

LAYERS = (
    "portable", "base", "targets", "model", "tidl", "estimate", "findings", "advice", "pipeline", "workflow",
    "formats", "commands", "api", "__init__", "__main__",
)  # fmt: skip
SOURCES = sorted((ROOT / "tidlcheck").rglob("*.py"))
PAGES = [
    *ROOT.glob("*.md"),
    *(ROOT / "docs").glob("*.md"),
    SAMPLES / "README.md",
    ROOT / "rules/README.md",
]
PAGES.sort()


def depth(name):
    return LAYERS.index(name) if name in LAYERS else -1


def test_a_layer_imports_only_from_those_before_it():
    upward = []
    for path in SOURCES:
        own = path.relative_to(ROOT / "tidlcheck").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)
                used = re.findall(r"\btidlcheck\.(\w+)", " ".join(names))
                upward += [(path.name, name) for name in used if depth(name) > depth(own)]
    assert upward == []
    assert {path.parent.name for path in ROOT.glob("tidlcheck/*/__init__.py")} <= set(LAYERS)


def test_no_modules_import_each_other():
    sorter = graphlib.TopologicalSorter()
    for path in SOURCES:
        own = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module != "tidlcheck":
                sorter.add(own, node.module, *(f"{node.module}.{a.name}" for a in node.names))
    assert "tidlcheck.advice.rewrites.site" in list(sorter.static_order())


def test_few_places_beyond_the_models_and_the_compiler_ask_for_the_format():
    own = (p for p in SOURCES if p.relative_to(ROOT).parts[1] not in ("model", "tidl"))
    asking = r'is_onnx|[=!]= "(?:onnx|tflite)"'
    assert len([1 for p in own for _ in re.finditer(asking, p.read_text("utf-8"))]) <= 10


def test_one_module_loads_the_runtime():
    loading = [
        p.name for p in SOURCES if re.search(r"(import|from) onnxruntime", p.read_text("utf-8"))
    ]
    assert loading == ["runtime.py"]


def test_only_the_command_line_prints_or_exits():
    speaking = [p for p in SOURCES if re.search(r"\b(print|sys\.exit)\(", p.read_text("utf-8"))]
    assert {path.name for path in speaking} == {"main.py", "output.py"}


def test_the_public_names():
    assert sorted(tidlcheck.__all__) == [
        *("FixResult", "ModelError", "Report", "TidlcheckError", "UsageError", "__version__"),
        *("check", "fix"),
    ]


def test_the_generated_parts_of_the_docs_are_current():
    stale = [path.name for path, text in refresh.pages().items() if path.read_text("utf-8") != text]
    assert stale == [], "run python docs/refresh.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        text = (page.parent / file if file else page).read_text("utf-8")
        headings = (re.sub(r"[^\w -]", "", h.lower()) for h in re.findall(r"(?m)^#+ (.*)", text))
        assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings]


def test_the_examples_in_the_docs_work(cli, tmp_path, monkeypatch):
    def example(page, language):
        text = (ROOT / "docs" / page).read_text("utf-8")
        return re.search(f"```{language}\n(.*?)```", text, re.DOTALL)[1]

    (tmp_path / "tidlcheck.toml").write_text(example("ci.md", "toml"))
    (tmp_path / "team.toml").write_text(example("trust.md", "toml"))
    status, out, _ = cli(SAMPLES / "classifier.onnx", "--rules", "team.toml")
    assert status == 0 and "Wrong values on our board." in out
    monkeypatch.chdir(ROOT)
    exec(example("usage.md", "python"))


def test_the_docs_state_the_limits_on_input():
    text = (ROOT / "docs" / "usage.md").read_text("utf-8")
    counts = bounds.MAX_NODES, bounds.MAX_TENSORS, bounds.MAX_RANK, bounds.MAX_BODY_DEPTH
    assert all(f"| {count:,} |" in text for count in counts)
    sizes = bounds.MAX_STRUCTURE_BYTES, bounds.MAX_TEXT_BYTES
    assert all(f"| {size // bounds.MIB} MiB" in text for size in sizes)


def test_the_samples_are_those_that_their_script_builds(tmp_path):
    build(tmp_path)
    for built in (*tmp_path.rglob("*.onnx"), *tmp_path.rglob("*.tflite")):
        assert check(SAMPLES / built.relative_to(tmp_path)) | {"path": str(built)} == check(built)


def test_the_runtime_is_held_to_the_versions_that_pip_is():
    from tidlcheck.model.onnx.runtime import SCORED_VERSIONS

    (_, oldest), (_, newest) = SCORED_VERSIONS
    assert f'"onnxruntime>=1.{oldest},<1.{newest + 1}"' in (ROOT / "pyproject.toml").read_text()


def test_a_runtime_of_another_version_gets_one_line(tmp_path):
    (tmp_path / "onnxruntime" / "capi").mkdir(parents=True)
    (tmp_path / "onnxruntime" / "__init__.py").write_text("__version__ = '1.15.0'")
    (tmp_path / "onnxruntime" / "capi" / "onnxruntime_pybind11_state.py").touch()
    command = [sys.executable, "-m", "tidlcheck", SAMPLES / "classifier.onnx", "--soc", "am62a"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert_refused((done.returncode, done.stdout, done.stderr), "1.15.0", "pipx")


def test_the_version_has_its_heading_in_the_changelog():
    headings = re.findall(r"(?m)^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    assert headings[0] == tidlcheck.__version__


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md", "rules/README.md"])
def test_the_files_that_a_guide_names_exist(page):
    files = [
        f"/{p.relative_to(ROOT).as_posix()}" + "/" * p.is_dir() for p in ROOT.glob("[!.]*/**/*")
    ]
    files += [f"/{path.name}" + "/" * path.is_dir() for path in ROOT.iterdir()]
    named = re.findall(r"`([a-z_/-]+(?:\.py|\.toml|/))`", (ROOT / page).read_text("utf-8"))
    assert named and [n for n in named if not any(file.endswith(f"/{n}") for file in files)] == []
