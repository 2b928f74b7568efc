"""Messages on standard error: notes, suggestions and progress bars."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._errors import find_closest

PROGRESS_DELAY = 1.0  # seconds before a progress bar appears
_MAX_LISTED = 12


def print_message(message: str) -> None:
    """Print a message as one line, whatever text from a file it quotes."""
    line = "".join(c if c.isprintable() else " " for c in message)
    print(f"fasttree: {line}", file=sys.stderr)


def note(message: str) -> None:
    """Queue a message until the command has succeeded, so that an error is printed alone."""
    warnings.warn(message, stacklevel=2)


def quote(text: object) -> str:
    """A name or a value, cut short if it is long."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_names(names: Iterable[object]) -> str:
    """The first few names, quoted."""
    names = list(names)
    return ", ".join(map(quote, names[:_MAX_LISTED])) + (", ..." if names[_MAX_LISTED:] else "")


def suggestion(wrong: str, names: Iterable[str]) -> str:
    """A question that offers the closest name, or an empty string if none is close."""
    close = find_closest(wrong, names)
    return "" if close is None else f"Did you mean {quote(close)}?"


@contextmanager
def progress(
    task: str, n_steps: int | None = None, *, hidden: bool = False
) -> Iterator[Callable[[int], object]]:
    """Show a progress bar on a terminal, and yield the function that advances it."""
    from tqdm import tqdm

    bar = tqdm(
        desc=task,
        total=n_steps,
        bar_format="{l_bar}{bar:30}| {elapsed}<{remaining}" if n_steps else "{desc}: {elapsed}",
        delay=PROGRESS_DELAY,
        disable=hidden or not sys.stderr.isatty(),
        leave=False,
        miniters=0,
        smoothing=0,
    )
    finished, lock = threading.Event(), threading.Lock()

    def advance(n_done: int) -> None:
        with lock:
            bar.update(n_done)

    def refresh() -> None:
        while not finished.wait(0.25):
            advance(0)

    ticker = threading.Thread(target=refresh, daemon=True)
    ticker.start()
    try:
        yield advance
    finally:
        finished.set()
        ticker.join()
        bar.close()
