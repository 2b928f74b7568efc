"""The ``fasttree`` command. Nothing heavy is imported until its arguments have been read."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from .._errors import UnseenCategoriesWarning
from .arguments import make_parser
from .terminal import print_message

_CLI_EXTRA = ("duckdb", "pyarrow", "tqdm")
_FAILED, _INTERRUPTED, _PIPE_CLOSED = 1, 130, 141  # the last two are a shell's signal statuses


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal's encoding may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    options = make_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
            warnings.simplefilter("ignore", UnseenCategoriesWarning)  # the command has its own note
            getattr(import_module(options.module, __name__), options.command)(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print_message("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        # Otherwise Python reports the same error when it flushes standard output at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        print_message(f"error: {_describe_error(error)}")
        return _FAILED
    for message in dict.fromkeys(str(note.message) for note in notes):
        print_message(f"note: {message}")
    return 0


def _describe_error(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in _CLI_EXTRA:
        return f'this command needs {error.name}: pip install "fasttree[cli]"'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename!r}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
