"""The ``fasttree`` command. Nothing heavy is imported until its arguments have been read."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._errors import UnseenCategoriesWarning
from .arguments import make_parser
from .terminal import tell

_EXTRA = ("duckdb", "pyarrow", "tqdm")
_FAILED, _INTERRUPTED, _PIPE_CLOSED = 1, 130, 141  # the last two as a shell reports those signals


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may lie outside the terminal's alphabet
        sys.stdout.reconfigure(errors="backslashreplace")
    options = make_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
            warnings.simplefilter("ignore", UnseenCategoriesWarning)  # a note counts those rows
            getattr(import_module(options.module, __name__), options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        tell("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        # Or Python would complain of the same pipe when it flushes it on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        tell(f"error: {_cause(error)}")
        return _FAILED
    for message in dict.fromkeys(str(note.message) for note in notes):
        tell(f"note: {message}")
    return 0


def _cause(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRA:
        return f'this command needs {error.name}: pip install "fasttree[cli]"'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename!r}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
