"""Work through many trees: one to a thread, with a progress bar."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from queue import SimpleQueue
from typing import TypeVar

from ._core.base.thread_pool import ThreadPool
from ._threads import thread_map

_Result = TypeVar("_Result")
_Tools = TypeVar("_Tools")


@contextmanager
def one_to_a_thread(
    job: Callable[[_Tools, int], _Result],
    numbers: range,
    equip: Callable[[ThreadPool], _Tools],
    n_threads: int,
) -> Iterator[Iterator[_Result]]:
    """The result for each number, in order. Leaving the block stops whatever is still running."""
    teams = [ThreadPool(1) for _ in range(n_threads)]
    idle: SimpleQueue[_Tools] = SimpleQueue()
    for pool in teams:
        idle.put(equip(pool))

    def do_one(number: int) -> _Result:
        tools = idle.get()
        try:
            return job(tools, number)
        finally:
            idle.put(tools)

    with thread_map(n_threads) as mapping:
        try:
            yield mapping(do_one, numbers)
        finally:
            for pool in teams:
                pool.interrupt()


@contextmanager
def progress(
    items: Iterable[_Result], total: int, verbose: object, unit: str = "tree"
) -> Iterator[Iterable[_Result]]:
    """The items, counted on a bar in the terminal or the notebook if ``verbose``."""
    if not verbose:
        yield items
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose needs tqdm: pip install tqdm") from error
    with closing(tqdm(items, total=total, unit=unit)) as bar:
        yield bar
