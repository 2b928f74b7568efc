"""Grow many independent trees, one to a thread."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from .._core.search import Search
from .._core.team import Team

_Grown = TypeVar("_Grown")


@contextmanager
def growing(
    grow: Callable[[Search, int], _Grown],
    numbers: range,
    make_search: Callable[[Team], Search],
    n_threads: int,
    verbose: bool,
) -> Iterator[Iterator[_Grown]]:
    """The result for each number, in order. Leaving the block stops whatever is still growing."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and only fitting needs it

    teams = [Team(1) for _ in range(n_threads)]
    idle: SimpleQueue[Search] = SimpleQueue()
    for team in teams:
        idle.put(make_search(team))

    def grow_one(number: int) -> _Grown:
        search = idle.get()
        try:
            return grow(search, number)
        finally:
            idle.put(search)

    pool = ThreadPoolExecutor(n_threads, "fasttree")  # it starts no thread until it is used
    try:
        results = pool.map(grow_one, numbers) if n_threads > 1 else map(grow_one, numbers)
        if verbose:
            with closing(_progress_bar()(results, total=len(numbers), unit="tree")) as bar:
                yield iter(bar)
        else:
            yield results
    finally:
        for team in teams:
            team.interrupt()
        pool.shutdown(cancel_futures=True)


def _progress_bar() -> Any:
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose needs tqdm: pip install tqdm") from error
    return tqdm
