"""The entry point: runs a command, and turns whatever goes wrong into one line and a status."""

import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from tidlcheck.base import isolated
from tidlcheck.base.words import first_line
from tidlcheck.commands import output
from tidlcheck.errors import TidlcheckError
from tidlcheck.model.onnx import in_helper

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> NoReturn:
    _prepare_streams()
    _exit_on_signals()
    gc.set_threshold(isolated.GC_THRESHOLD)
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would collect every object once more, only to exit
    sys.exit(status)


def run(arguments: list[str]) -> int:
    try:
        _start_reader(arguments)
        from tidlcheck.commands.app import dispatch

        status = dispatch(arguments)
        sys.stdout.flush()
    except TidlcheckError as error:
        output.complain(str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        output.abandon(sys.stdout)
        return _PIPE_CLOSED
    except OSError as error:
        output.abandon(sys.stdout)
        output.complain(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except Exception as error:
        if os.environ.get("TIDLCHECK_DEBUG"):
            raise
        output.complain(f"internal error: {first_line(error)} (TIDLCHECK_DEBUG=1 shows where)")
    else:
        return status
    return output.UNUSABLE


def _exit_on_signals() -> None:
    """Turns signals into an orderly exit, which removes scratch files. It respects nohup."""
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)  # Windows has only the first
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def _start_reader(arguments: list[str]) -> None:
    """Starts the helper before the arguments are parsed, since its imports are most of a check."""
    in_helper.start_for(Path(word) for word in arguments if word.lower().endswith(".onnx"))


def _prepare_streams() -> None:
    # A closed stream's number would go to the next file that we open.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    sys.stdout = sys.stdout or os.fdopen(os.dup(descriptor), "w")
    sys.stderr = sys.stderr or os.fdopen(os.dup(descriptor), "w")
    os.close(descriptor)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file or a pipe in the locale's code page.
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
