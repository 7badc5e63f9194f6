"""Runs native libraries in a helper process.

A crash in onnx, ONNX Runtime or Graphviz then becomes a message, and their slow imports overlap
with ours. multiprocessing is no use here: it would import the caller's script again.
"""

import atexit
import contextlib
import gc
import os
import pickle
import select
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, ParamSpec, TypeVar, cast

from tidlcheck.errors import TidlcheckError

P = ParamSpec("P")
T = TypeVar("T")
_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from tidlcheck.base.isolated import serve; serve()"
# Imports and graphs make many objects that last; by default, collecting would scan them over and over.
GC_THRESHOLD = 1_000_000


class HelperDied(Exception):
    """The helper process ended in the middle of a call, or was ended for taking too long."""


class _Helper:
    def __init__(self) -> None:
        # Nothing is written to this pipe. Its end tells the helper that we are gone.
        watched, self._lifeline = os.pipe()
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(watched), *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[watched] if sys.platform == "linux" else [],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
            )
        finally:
            os.close(watched)
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def close_pipes(self) -> None:
        os.close(self._lifeline)
        self.replies.close()
        with contextlib.suppress(BrokenPipeError):
            self.requests.close()


_helper: _Helper | None = None
_lock = threading.RLock()
_queue = threading.Lock()
_holder = threading.local()


def _acquire() -> None:
    depth = getattr(_holder, "depth", 0)
    # Waiting inside `_queue` keeps a thread that checks in a loop from starving the others.
    with contextlib.nullcontext() if depth else _queue:
        _lock.acquire()
    _holder.depth = depth + 1


def _release() -> None:
    _holder.depth -= 1
    _lock.release()


@contextlib.contextmanager
def exclusively() -> Iterator[None]:
    """Keeps out other threads and forks, so that none sees a cache or an import half made."""
    _acquire()
    try:
        yield
    finally:
        _release()


def _after_fork_in_child() -> None:
    global _helper, _queue
    _queue = threading.Lock()  # a thread that the child does not have may hold it
    _release()
    if _helper is not None:
        _helper.close_pipes()
        _helper.process.poll()  # it is not the child's to wait for
        _helper = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_acquire, after_in_parent=_release, after_in_child=_after_fork_in_child
    )


def start(preparation: Callable[[], object] | None = None) -> _Helper:
    """Start the helper, unless it runs. A new one runs `preparation` while we go on."""
    global _helper
    with exclusively():
        if _helper is None or _helper.process.poll() is not None:
            stop()
            _helper = _Helper()
            with contextlib.suppress(BrokenPipeError):  # the first call will say so
                pickle.dump(preparation, _helper.requests)
                _helper.requests.flush()
        return _helper


def call(function: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    """Call a module's function in the helper, whose working folder may be another: paths must be absolute.

    We import the function's module too, so it should import what is slow only when it runs.
    """
    return _ask(partial(function, *arguments, **named))


def _ask(function: Callable[[], T]) -> T:
    with exclusively():
        helper = start()
        try:
            pickle.dump(function, helper.requests)
            helper.requests.flush()
            result, error = pickle.load(helper.replies)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as cause:
            stop()
            raise HelperDied from cause
        except BaseException:  # Ctrl-C: its reply would answer the next call
            stop()
            raise
    if error is not None:
        raise error
    return cast(T, result)


@atexit.register
def stop() -> None:
    global _helper
    helper = _helper
    _helper = None
    if helper is not None:
        helper.process.kill()
        helper.process.wait()
        helper.close_pipes()


def _end_with_parent(lifeline: int) -> None:
    """Has the kernel end the helper by SIGIO, since native code may hold the interpreter for minutes.

    On other systems the helper ends when its call is done.
    """
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
        watcher = select.poll()
        watcher.register(lifeline)
        if watcher.poll(0):
            raise SystemExit


def serve() -> None:
    _end_with_parent(int(sys.argv[1]))
    gc.set_threshold(GC_THRESHOLD)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not reach the channel
    if preparation := pickle.load(sys.stdin.buffer):
        with contextlib.suppress(ImportError, TidlcheckError):  # the call that needs it will say so
            preparation()
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        reply: tuple[object, Exception | None]
        try:
            reply = pickle.load(sys.stdin.buffer)(), None
        except (TidlcheckError, OSError, MemoryError) as error:
            reply = None, error
        except Exception as error:
            reply = None, RuntimeError(f"{error!r}\n{traceback.format_exc()}")
        pickle.dump(reply, replies)
        replies.flush()
