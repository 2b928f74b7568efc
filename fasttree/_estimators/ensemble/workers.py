"""Work through the trees of an ensemble in parallel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from ..._core.base.thread_pool import ThreadPool
from ..._threads import thread_map

_Workspace = TypeVar("_Workspace")


class Workers(Generic[_Workspace]):
    """Threads that each take one tree at a time, and a workspace for each.

    A workspace has a pool, through which it is cancelled. If there are fewer tasks than threads,
    the pools share the others.
    """

    def __init__(
        self, n_threads: int, n_tasks: int, make_workspace: Callable[[ThreadPool], _Workspace]
    ) -> None:
        n_workers = max(min(n_threads, n_tasks), 1)
        self._pools = [ThreadPool(n_threads // n_workers) for _ in range(n_workers)]
        self._idle: SimpleQueue[_Workspace] = SimpleQueue()
        for pool in self._pools:
            self._idle.put(make_workspace(pool))

    def __len__(self) -> int:
        return len(self._pools)

    @contextmanager
    def running(self) -> Iterator[Callable[..., Iterator[Any]]]:
        """Yield a parallel `map`. Leaving the block cancels whatever is still running."""
        with thread_map(len(self._pools)) as parallel_map:
            try:
                yield parallel_map
            finally:
                for pool in self._pools:
                    pool.interrupt()

    @contextmanager
    def workspace(self) -> Iterator[_Workspace]:
        """Borrow a workspace that no other thread is using."""
        workspace = self._idle.get()
        try:
            yield workspace
        finally:
            self._idle.put(workspace)
