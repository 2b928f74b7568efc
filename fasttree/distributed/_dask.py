"""Partitions as Dask's delayed objects."""

import asyncio
import functools
import math
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import dask
import pandas as pd

from ._engines import Partitions, Piece, Result, with_global_index
from ._predict import Scorer

_FAN_IN = 8
_MOST_DIRECT_WORKERS = 8  # past this their answers are better added up among themselves
_LONGEST_DIRECT_PASS = 1  # seconds; the scheduler takes such workers for idle


@dataclass(frozen=True)
class DaskFrame:
    """A `Frame`."""

    frame: Any

    @property
    def columns(self) -> list[Hashable]:
        """Their names."""
        return list(self.frame.columns)

    def partitions(self, columns: list[Hashable]) -> Partitions[Any]:
        """Pandas frames, which are read again for each use."""
        return _Raw(self.frame[columns].to_delayed())

    def predict(self, scorer: Scorer) -> Any:
        """A series, or a frame if a row has several answers."""
        empty = _scored(self.frame._meta, scorer)
        return self.frame.map_partitions(functools.partial(_scored, scorer=scorer), meta=empty)


def _scored(frame: Any, scorer: Scorer) -> Any:
    answers = scorer(frame)
    if answers.ndim == 1:
        return pd.Series(answers, frame.index, scorer.dtype, "prediction")
    return pd.DataFrame(answers, frame.index, scorer.classes)


class _Delayed(Partitions[Any]):
    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    def exchange(
        self,
        scatter: Callable[[Any], Mapping[int, Piece]],
        gather: Callable[[int, list[Piece]], Result],
        n_bundles: int,
    ) -> list[Result]:
        bundles, shared = self._bundles(scatter, n_bundles)._parts, _sent_once(gather)
        gathered = (dask.delayed(_applied)(shared, *numbered) for numbered in enumerate(bundles))
        return list(dask.compute(*gathered))

    def release(self) -> None:
        self._parts = []

    def _bundles(self, scatter: Callable[[Any], Mapping[int, Any]], n_bundles: int) -> "_Delayed":
        pieces, present = self._map(functools.partial(_scattered, scatter)), dask.delayed(_present)
        return _Delayed([present(*(each.get(i) for each in pieces)) for i in range(n_bundles)])

    def _keep(self, function: Callable[[Any], Any]) -> Partitions[Any]:
        parts = list(dask.persist(*self._map(function)))
        try:
            import distributed

            client = distributed.get_client()
        except (ImportError, ValueError):  # Dask's own threads have computed them
            return _Delayed(parts)
        return _OnWorkers(parts, client)

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results, fold = self._map(function), dask.delayed(_folded)
        while len(results) > 1:
            starts = range(0, len(results), _FAN_IN)
            results = [fold(_Opaque(combine), *results[i : i + _FAN_IN]) for i in starts]
        return results[0].compute() if results else None

    def _map(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = _sent_once(function)
        return [dask.delayed(_applied)(shared, part) for part in self._parts]


class _Raw(_Delayed):
    """Pandas frames. One task indexes and maps each, so that no more of them wait in memory."""

    def _map(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = _sent_once(lambda part, number: function(with_global_index(part, number)))
        return [dask.delayed(_applied)(shared, part, i) for i, part in enumerate(self._parts)]


class _OnWorkers(_Delayed):
    """While passes are short it asks the workers directly, in a quarter of the time of tasks.

    If anything goes wrong the tasks are scheduled after all, and Dask recovers what was lost.
    """

    def __init__(self, parts: list[Any], client: Any) -> None:
        super().__init__(parts)
        self._client, self._seconds = client, math.inf
        self._find_homes()

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        started, answers = time.perf_counter(), {}
        if self._seconds < _LONGEST_DIRECT_PASS and len(self._homes) <= _MOST_DIRECT_WORKERS:
            job = self._homes, function, combine
            answers = self._client.run(_reduce_own, *job, on_error="ignore")
        if self._homes and self._homes.keys() <= answers.keys():
            result = functools.reduce(combine, map(answers.get, self._homes))
        else:
            result = super()._reduce(function, combine)
            self._find_homes()
        self._seconds = time.perf_counter() - started
        return result

    def _find_homes(self) -> None:
        """The keys that each worker is to answer for; none at all unless every key has one."""
        import distributed

        futures = distributed.futures_of(self._parts)
        distributed.wait(futures)
        holders = self._client.who_has(futures)
        self._homes: dict[str, list[Any]] = {}
        for future in futures if all(holders.values()) else ():
            self._homes.setdefault(min(holders[future.key]), []).append(future.key)


async def _reduce_own(
    homes: dict[str, list[Any]],
    function: Callable[[Any], Any],
    combine: Callable[[Any, Any], Any],
    dask_worker: Any,
) -> Any:
    """One partition to a thread at a time, so that spilled ones stay on disk until their turn."""
    keys, loop = list(homes.get(dask_worker.address, ())), asyncio.get_running_loop()

    async def work() -> Any:
        total = None
        while keys:
            part = dask_worker.data[keys.pop()]
            total = combine(total, await loop.run_in_executor(dask_worker.executor, function, part))
        return total

    # Every thread must have finished before a failure lets tasks at the same partitions.
    workers = (work() for _ in range(dask_worker.state.nthreads))
    totals = await asyncio.gather(*workers, return_exceptions=True)
    for total in totals:
        if isinstance(total, BaseException):
            raise total
    return functools.reduce(combine, totals)


class _Opaque:
    """A function that Dask will neither look into nor run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _sent_once(function: Callable[..., Any]) -> Any:
    return dask.delayed(_Opaque(function), traverse=False)


def _applied(shared: _Opaque, *arguments: Any) -> Any:
    return shared.function(*arguments)


def _folded(combine: _Opaque, *results: Any) -> Any:
    return functools.reduce(combine.function, results)


def _scattered(scatter: Callable[[Any], Any], part: Any) -> Any:
    return {} if part is None else scatter(part)


def _present(*pieces: Any) -> list[Any]:
    return [piece for piece in pieces if piece is not None]
