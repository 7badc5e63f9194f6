"""One pass of the installed ONNX Runtime over a model without weights."""

import contextlib
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnxruntime
from onnx import ModelProto, TensorProto

from tidlcheck import bounds
from tidlcheck.errors import ModelError
from tidlcheck.load.onnx import protos, stripped
from tidlcheck.load.onnx.stripped import SAVED
from tidlcheck.words import shortened

# Later versions of the format add only types; a model that uses them is refused for those.
_IR_VERSION_ALL_LOAD = 10


class RuntimeRefused(Exception):
    """The installed ONNX Runtime does not load the model."""


def optimise(model: ModelProto, disabled: Sequence[str], scratch: Path) -> ModelProto:
    """The model after the runtime's basic rewrites. The runtime maps the zeros, and reads few."""
    sizes = [
        protos.byte_size(tensor)
        for tensor in protos.all_tensors(model)
        if tensor.data_location == TensorProto.EXTERNAL
    ]
    source, saved = scratch / "source.onnx", scratch / SAVED
    model.ir_version = min(model.ir_version, _IR_VERSION_ALL_LOAD)
    source.write_bytes(model.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(saved)
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.disable_prepacking", "1")
    try:
        with (scratch / stripped.ZEROS).open("wb") as zeros:
            zeros.truncate(max(sizes, default=0))
        with _allocating_at_most(bounds.MAX_FOLDING_BYTES + sum(sizes)):
            onnxruntime.InferenceSession(
                source,
                options,
                providers=["CPUExecutionProvider"],
                disabled_optimizers=set(disabled),
                enable_fallback=False,
            )
    except Exception as error:  # its exceptions share no base class
        raise RuntimeRefused(complaint(error, source)) from error
    try:
        return stripped.parse(saved)
    except ModelError as error:
        raise RuntimeRefused(f"after folding its constants, {error}") from error


def complaint(error: Exception, model: Path) -> str:
    """The runtime's message, without its codes and the places in its own source."""
    text = str(error).replace(str(model), "the model").strip().partition("\n")[0]
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", text)
    text = re.sub(
        r"/\S+\.(?:cc|h):\d+ .*?\)(?: const)?(?: \[with .*?\])? (?:.*? was false\. )?", "", text
    )
    return shortened(text or type(error).__name__, 300)


@contextlib.contextmanager
def _allocating_at_most(size: int) -> Iterator[None]:
    """Make larger allocations fail. Only Linux enforces such a limit."""
    if sys.platform != "linux":
        yield
        return
    import resource

    before = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    if soft == resource.RLIM_INFINITY or soft > in_use + size:
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
