"""The one place that loads ONNX Runtime, and does so with its telemetry off."""

import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from tidlcheck.base.words import first_line, shortened
from tidlcheck.errors import UsageError

# The runtime reads this as it is imported. Without it, it keeps a device id in the user's cache.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# As in pyproject.toml. It is tested here too, since `keep-runtime` installs beside any build.
SCORED_VERSIONS = (1, 23), (1, 32)
_ADVICE = "install tidlcheck into an environment of its own, as `pipx install .` does"

try:
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as _bindings
except ImportError as error:
    raise UsageError(f"ONNX Runtime cannot be imported ({first_line(error)}); {_ADVICE}") from error

_VERSION = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
if not SCORED_VERSIONS[0] <= _VERSION <= SCORED_VERSIONS[1]:
    _RANGE = " to ".join(".".join(map(str, version)) for version in SCORED_VERSIONS)
    raise UsageError(
        f"ONNX Runtime is {onnxruntime.__version__} here, and {_RANGE} is needed; {_ADVICE}"
    )

onnxruntime.disable_telemetry_events()  # Windows has a channel of its own

# Its own exceptions share no base class, and pybind11 turns those of C++ into the built-in ones.
_OWN_ERRORS = [
    c for c in vars(_bindings).values() if isinstance(c, type) and issubclass(c, Exception)
]
_CONVERTED = (RuntimeError, ValueError, IndexError, OverflowError, MemoryError)
_REFUSALS: tuple[type[Exception], ...] = (*_OWN_ERRORS, *_CONVERTED)


class RuntimeRefused(Exception):
    """The installed ONNX Runtime does not load the model, or does not run it."""


def save_optimised(source: Path, saved: Path, disabled: Collection[str]) -> None:
    """Write the model as the runtime's basic rewrites leave it."""
    options = _options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC)
    options.optimized_model_filepath = str(saved)
    options.intra_op_num_threads = 1
    # It will never run, so its memory need not be planned.
    options.enable_mem_reuse = False
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.disable_prepacking", "1")
    _open(source, options, disabled)


class Session:
    """Runs a model as it is written, without the runtime's optimisations."""

    def __init__(self, path: Path, *, shares_memory: bool = False) -> None:
        """With `shares_memory` it uses one arena with all such sessions, which keeps what it has taken."""
        self._path = path
        options = _options(onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
        if shares_memory:
            _register_arena()
            options.enable_mem_pattern = False
            options.add_session_config_entry("session.use_env_allocators", "1")
        self._session = _open(path, options)
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, feeds: dict[str, Any]) -> dict[str, Any]:
        try:
            results = self._session.run(self._outputs, feeds)
        except _REFUSALS as error:
            raise RuntimeRefused(_complaint(error, self._path)) from error
        return dict(zip(self._outputs, results, strict=True))


@cache
def _register_arena() -> None:
    """Many sessions that take turns would otherwise leave the heap in pieces, each as large as a tensor."""
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    place = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(place, onnxruntime.OrtArenaCfg({}))


def _options(level: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False
    # Threads that spin between runs would take the cores from the work on the results.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def _open(path: Path, options: Any, disabled: Collection[str] = ()) -> Any:
    try:
        return onnxruntime.InferenceSession(
            path,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=set(disabled),
            enable_fallback=False,
        )
    except _REFUSALS as error:
        raise RuntimeRefused(_complaint(error, path)) from error


def _complaint(error: Exception, model: Path) -> str:
    """The runtime's message, without its codes and the places in its own source."""
    text = str(error).replace(str(model), "the model").strip().partition("\n")[0]
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", text)
    text = re.sub(
        r"/\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[with .*?\])? (?:.*? was false\. )?", "", text
    )
    return shortened(text or type(error).__name__, 300)
