"""Work through the trees of an ensemble in parallel, one tree to a thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from ..._core.base.thread_pool import ThreadPool
from ..._threads import thread_map

_Workspace = TypeVar("_Workspace")


class Workers(Generic[_Workspace]):
    """Threads, and a workspace for each. A workspace has a pool, through which it is cancelled."""

    def __init__(self, n_threads: int, make_workspace: Callable[[ThreadPool], _Workspace]) -> None:
        self._pools = [ThreadPool(1) for _ in range(n_threads)]
        self._idle: SimpleQueue[_Workspace] = SimpleQueue()
        for pool in self._pools:
            self._idle.put(make_workspace(pool))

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
