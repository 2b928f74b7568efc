"""Passes that run on Dask's workers without tasks, since scheduling takes longer than they do."""

import asyncio
import functools
import pickle
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from ._engines import Partitions, Result

FAN_IN = 8  # results that are combined in one place


async def coordinate(
    keys_by_worker: dict[str, list[Any]],
    function: Callable[[Partitions[Any]], Result],
    dask_worker: Any,
) -> Result:
    """`Partitions.coordinate`. The worker's own threads stay free for the passes."""
    parts = _PeerPartitions(keys_by_worker, dask_worker, asyncio.get_running_loop())
    return await asyncio.to_thread(function, parts)


class _PeerPartitions(Partitions[Any]):
    """The partitions as one worker reaches them. Neither scheduler nor client sees a pass."""

    def __init__(
        self, keys_by_worker: dict[str, list[Any]], worker: Any, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._keys_by_worker, self._worker, self._loop = keys_by_worker, worker, loop

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        job = _reduce_with_peers(self._keys_by_worker, function, combine, self._worker)
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()


async def _reduce_with_peers(
    keys_by_worker: dict[str, list[Any]],
    function: Callable[[Any], Any],
    combine: Callable[[Any, Any], Any],
    dask_worker: Any,
) -> Any:
    """Reduce this worker's partitions, while a few peers do the same for all the others."""

    async def ask(peers: list[str]) -> Any:
        job = {peer: keys_by_worker[peer] for peer in peers}, function, combine
        # The message of `Client.run`.
        reply = await dask_worker.rpc(peers[0]).run(
            function=pickle.dumps(_reduce_with_peers), args=pickle.dumps(job)
        )
        return reply["result"]

    peers = [peer for peer in keys_by_worker if peer != dask_worker.address]
    jobs = [ask(peers[i::FAN_IN]) for i in range(min(len(peers), FAN_IN))]
    own = reduce_own(keys_by_worker, function, combine, dask_worker)
    return await _combine_all([*jobs, own], combine)


async def reduce_own(
    keys_by_worker: dict[str, list[Any]],
    function: Callable[[Any], Any],
    combine: Callable[[Any, Any], Any],
    dask_worker: Any,
) -> Any:
    """One partition to a thread at a time, so that spilled ones stay on disk until their turn."""
    keys, loop = list(keys_by_worker.get(dask_worker.address, ())), asyncio.get_running_loop()

    async def work() -> Any:
        total = None
        while keys:
            part = dask_worker.data[keys.pop()]
            total = combine(total, await loop.run_in_executor(dask_worker.executor, function, part))
        return total

    return await _combine_all((work() for _ in range(dask_worker.state.nthreads)), combine)


async def _combine_all(jobs: Iterable[Awaitable[Any]], combine: Callable[[Any, Any], Any]) -> Any:
    """Every job must have finished before a failure lets tasks at the same partitions."""
    totals = await asyncio.gather(*jobs, return_exceptions=True)
    for total in totals:
        if isinstance(total, BaseException):
            raise total
    return functools.reduce(combine, totals)
