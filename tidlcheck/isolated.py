"""Runs native libraries in a helper process.

A crash in onnx, ONNX Runtime or Graphviz then becomes a message, and their slow imports overlap
with ours. multiprocessing is no use here: it would import the caller's script again.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pickle
import subprocess
import sys
import threading
import traceback
from typing import IO, Any, cast

from tidlcheck.errors import TidlcheckError

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from tidlcheck.isolated import serve; serve()"
# Imports and graphs make many objects that last; by default, collecting would scan them over and over.
GC_THRESHOLD = 100_000


class HelperDied(Exception):
    """The helper process ended in the middle of a call."""


_lock = threading.RLock()
_helpers: dict[int, "subprocess.Popen[bytes]"] = {}  # by process id: a fork needs its own


def start(*modules: str) -> "subprocess.Popen[bytes]":
    """Start the helper, unless it runs, and let it import `modules` meanwhile."""
    with _lock:
        helper = _helpers.get(os.getpid())
        if helper is None or helper.poll() is not None:
            helper = _helpers[os.getpid()] = subprocess.Popen(
                [sys.executable, "-c", _BOOT, ",".join(modules), *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        return helper


def call(module: str, function: str, *arguments: object) -> Any:
    """Call a function in the helper. Paths must be absolute."""
    with _lock:
        helper = start()
        requests, replies = cast(IO[bytes], helper.stdin), cast(IO[bytes], helper.stdout)
        try:
            pickle.dump((module, function, arguments), requests)
            requests.flush()
            importlib.import_module("numpy")  # the reply will need it, and the helper is busy
            result, error = pickle.load(replies)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as cause:
            stop()
            raise HelperDied from cause
        except BaseException:  # Ctrl-C: its reply would answer the next call
            stop()
            raise
    if error is not None:
        raise error
    return result


@atexit.register
def stop() -> None:
    helper = _helpers.pop(os.getpid(), None)
    if helper is not None:
        with contextlib.suppress(BrokenPipeError), helper:
            helper.kill()


def serve() -> None:
    gc.set_threshold(GC_THRESHOLD)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not reach the channel
    for module in filter(None, sys.argv[1].split(",")):
        with contextlib.suppress(ImportError):  # the call that needs it will say so
            importlib.import_module(module)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        module, function, arguments = pickle.load(sys.stdin.buffer)
        reply: tuple[object, Exception | None]
        try:
            reply = getattr(importlib.import_module(module), function)(*arguments), None
        except (TidlcheckError, OSError, MemoryError) as error:
            reply = None, error
        except Exception as error:
            reply = None, RuntimeError(f"{error!r}\n{traceback.format_exc()}")
        pickle.dump(reply, replies)
        replies.flush()
