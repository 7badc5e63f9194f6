"""One pass of the installed ONNX Runtime over a model without weights."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx import ModelProto, TensorProto

from tidlcheck.base import bounds
from tidlcheck.errors import ModelError
from tidlcheck.model.onnx import protos, stripped
from tidlcheck.model.onnx.runtime import RuntimeRefused, save_optimised
from tidlcheck.model.onnx.stripped import SAVED

# Later versions of the format add only types; a model that uses them is refused for those.
_IR_VERSION_ALL_LOAD = 10


def optimise(model: ModelProto, disabled: Sequence[str], scratch: Path) -> ModelProto:
    """The model after the runtime's basic rewrites. The runtime maps the zeros, and reads few."""
    sizes = [
        protos.byte_size(tensor)
        for tensor in protos.all_tensors(model)
        if tensor.data_location == TensorProto.EXTERNAL
    ]
    source = scratch / "source.onnx"
    saved = scratch / SAVED
    model.ir_version = min(model.ir_version, _IR_VERSION_ALL_LOAD)
    source.write_bytes(model.SerializeToString())
    try:
        with (scratch / stripped.ZEROS).open("wb") as zeros:
            zeros.truncate(max(sizes, default=0))
    except OSError as error:
        raise RuntimeRefused(f"there is no room for its weights: {error.strerror}") from error
    with _allocating_at_most(bounds.MAX_FOLDING_BYTES + sum(sizes)):
        save_optimised(source, saved, disabled)
    try:
        return stripped.parse(saved)
    except ModelError as error:
        raise RuntimeRefused(f"after folding its constants, {error}") from error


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
