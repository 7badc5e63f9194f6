"""Feeds damaged files to the command line, under a cap on memory and time. For Linux.

    python tests/support/fuzzing.py READER... [--cases N] [--seconds S] [--seed N] [--keep FOLDER]

Each must end in a report, or in one line and the status 2. The exit status is 1 if one does not.
"""

import argparse
import contextlib
import io
import itertools
import json
import os
import re
import resource
import shutil
import signal
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import onnx
from PIL import Image

from mutations import damage_bytes, damage_fields, damage_text
from tidlcheck.commands.main import run
from tidlcheck.targets.releases import releases
from tidlcheck.workflow import baseline, settings

ROOT = Path(__file__).resolve().parents[2]
SUITES, SAMPLES = ROOT / "tests" / "suites", ROOT / "sample_models"
MEMORY_CAP, SECONDS_FOR_A_CASE = 2 << 30, 30
TI_CONFIG = """\
session:
  session_name: onnxrt
  target_device: AM62A
  model_path: model.onnx
  model_surgery: false
  deny_list_layer_name_search: [[sppf/pool0, sppf/pool1]]
  runtime_options:
    tensor_bits: 8
    max_num_subgraphs: 16
    deny_list:layer_type: [Add, Mul]
    advanced_options:max_num_subgraph_nodes: 100
"""


class TooSlow(BaseException):
    """Not an Exception, so that nothing on the way takes it for a fault of the file."""


@cache
def models_of(suite):
    with tarfile.open(SUITES / f"{suite}.tar.xz", "r|xz") as archive:
        small = (e for e in archive if e.name.endswith((".onnx", ".tflite")) and e.size < 20_000)
        return [archive.extractfile(entry).read() for entry in small]


def models(*suites):
    return [model for suite in suites for model in models_of(suite)]


def model_cases(seeds, damage, random):
    seeds = list(seeds)
    while True:
        Path("model").write_bytes(damage(random.choice(seeds), random))
        release = random.choice(["11.2", random.choice(list(releases()))])
        words = ["model", "--soc", "am68pa", "--tidl", release]
        words += ["--ort-opt", random.choice(["basic", "disable"])]
        words += ["--format", random.choice(["text", "json"])]
        yield words + ["--html", "page.html"] * (random.random() < 0.1)


def text_cases(files, words, random):
    """Damages one of `files` at a time."""
    while True:
        chosen = random.choice(list(files))
        for name, data in files.items():
            Path(name).write_bytes(damage_text(data, random) if name == chosen else data)
        yield words


def file_cases(seeds, damage, command, random):
    while True:
        name = random.choice(list(seeds))
        Path(name).write_bytes(damage(random.choice(seeds[name]), random))
        yield command(name)


def damage_header(data, random):
    """Most of an array or a picture is values, where damage shows little."""
    end = random.choice((200, len(data)))
    return bytes(damage_bytes(data[:end], random)) + data[end:]


def frames():
    (info,) = onnx.load("model.onnx").graph.input
    values = np.random.default_rng(0).random([d.dim_value for d in info.type.tensor_type.shape.dim])
    np.save("a.npy", values.astype(np.float32))
    np.savez_compressed("a.npz", values.round(1))
    for name in ("a.png", "a.jpg"):
        Image.fromarray((255 * values[0, 0, :16, :16]).astype(np.uint8)).save(name)
    return {name: [Path(name).read_bytes()] for name in ("a.npy", "a.npz", "a.png", "a.jpg")}


def from_pytorch(data):
    model = onnx.ModelProto.FromString(data)
    for node in model.graph.node:
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value="['', 'stages.1', 'op']")
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value='File "a.py", line 3')
    return model.SerializeToString()


def documented(page):
    return re.search("```toml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1].encode()


def cases(reader, random):
    target = ["model.onnx", "--soc", "am62a", "--tidl", "11.2", "--ort-opt", "disable"]
    shutil.copy(SAMPLES / "cut_in_two.onnx", "model.onnx")
    if reader in ("onnx-bytes", "onnx-fields"):
        seeds = models("onnx-tensor", "onnx-compute", "onnx-graphs", "onnx-compile")
        return model_cases(seeds, damage_bytes if reader == "onnx-bytes" else damage_fields, random)
    if reader == "onnx-weights":  # the only files large enough for the reader to walk into
        seeds = (path.read_bytes() for path in sorted(SAMPLES.glob("*.onnx")))
        damages = (damage_bytes, damage_fields)
        return model_cases(seeds, lambda data, _: random.choice(damages)(data, random), random)
    if reader == "onnx-fix":
        checks = model_cases(models("onnx-tensor", "onnx-compute"), damage_fields, random)
        return (["fix", *words[:7], "-o", "fixed.onnx"] for words in checks)
    if reader == "onnx-pytorch":  # their findings get sources and remedies in PyTorch's terms
        seeds = models("onnx-tensor", "onnx-compute", "onnx-values")
        return model_cases(seeds, lambda data, _: damage_fields(from_pytorch(data), random), random)
    if reader == "log":
        logs = [path.read_bytes() for path in sorted((SUITES / "logs").glob("*.log"))]
        return file_cases({"file": logs}, damage_text, lambda name: ["log", name], random)
    if reader == "inputs":
        shutil.copy(SAMPLES / "classifier.onnx", "model.onnx")
        words = ["accuracy", *target, "-O", "advanced_options:calibration_iterations=1", "--inputs"]
        return file_cases(frames(), damage_header, lambda name: [*words, name], random)
    if reader == "tflite":
        return model_cases(models("tflite-ops"), damage_bytes, random)
    if reader == "artifacts":
        shutil.copytree(SUITES / "artifacts" / "two-subgraphs", ".", dirs_exist_ok=True)
        files = {path: path.read_bytes() for path in sorted(Path().rglob("*.txt"))}
        return text_cases(files, ["verify", "model.onnx", ".", *target[1:]], random)
    if reader == "prototxt":
        shutil.copy(SAMPLES / "detector.onnx", "model.onnx")
        seed, words = (SAMPLES / "detector.prototxt").read_bytes(), ["--meta-arch-type", "6"]
        return text_cases({"file": seed}, [*target, *words, "--meta-arch", "file"], random)
    if reader == "baseline":
        outcome([*target, "--write-baseline", "file"])
        seed = json.dumps(json.loads(Path("file").read_text()), indent=1).encode()
        return text_cases({"file": seed}, [*target, "--baseline", "file"], random)
    if reader == "rules":
        return text_cases({"file": documented("trust.md")}, [*target, "--rules", "file"], random)
    if reader == "settings":
        seed = documented("ci.md").replace(b"detectors/*", b"*")
        targets = b'targets = [{ soc = "am62a" }, { soc = "am68pa", tidl = "9.2" }]'
        seed = seed.replace(b"[[overrides]]", b"[[overrides]]\n" + targets)
        Path("detectors").mkdir()
        shutil.copy(SAMPLES / "detector.prototxt", "detectors/yolo.prototxt")
        return text_cases({"tidlcheck.toml": seed}, ["model.onnx", *target[-2:]], random)
    return text_cases(
        {"a_config.yaml": TI_CONFIG.encode()}, ["a_config.yaml", *target[-2:]], random
    )


OF_MODELS = ("onnx-bytes", "onnx-fields", "onnx-weights", "onnx-fix", "onnx-pytorch", "tflite")
OF_OTHERS = ("artifacts", "prototxt", "baseline", "rules", "settings", "ti-config", "log", "inputs")


def outcome(words):
    """The exit status, or the fault as a text whose last line names its kind."""
    baseline._read.cache_clear()
    settings._settings_in.cache_clear()
    out, err = (io.TextIOWrapper(io.BytesIO(), errors="backslashreplace") for _ in range(2))
    signal.alarm(SECONDS_FOR_A_CASE)
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = run(words)
    except (Exception, TooSlow) as error:
        trace = traceback.format_exc()
        place = re.findall(r'tidlcheck/(\S+)", line (\d+)', trace)[-1]
        return f"{trace}{type(error).__name__} at {':'.join(place)}"
    finally:
        signal.alarm(0)
    err.seek(0)
    lines = [
        line
        for line in err
        if not re.fullmatch(r"((wrote|replaced the earlier) .*|[a-z ]{7}.*\.\.\.)\n", line)
    ]
    return status if len(lines) == (status == 2) else f"{''.join(lines)}{len(lines)} lines"


def too_slow(*_):
    raise TooSlow


def fuzz(reader, arguments):
    """How often each outcome came. The first fault of each kind is printed."""
    counts, deadline = Counter(), time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for words in itertools.islice(cases(reader, Random(arguments.seed)), arguments.cases):
            result = outcome(words)
            kind = result.rpartition("\n")[2] if isinstance(result, str) else result
            if isinstance(result, str) and kind not in counts:
                case = f"{reader}-{counts.total()}"
                print(f"{case}: tidlcheck {' '.join(words)}\n{result}\n", file=sys.stderr)
                if arguments.keep:
                    shutil.copytree(".", arguments.keep / case)
            counts[kind] += 1
            if arguments.cases is None and time.monotonic() > deadline:
                break
        os.chdir(ROOT)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("readers", choices=(*OF_MODELS, *OF_OTHERS), nargs="+")
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), help="for failed inputs")
    arguments = parser.parse_args()
    os.environ["TIDLCHECK_DEBUG"] = "1"
    warnings.simplefilter("error")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGALRM, too_slow)
    outcomes = {reader: fuzz(reader, arguments) for reader in arguments.readers}
    print(json.dumps(outcomes))
    sys.exit(any(isinstance(kind, str) for counts in outcomes.values() for kind in counts))


if __name__ == "__main__":
    main()
