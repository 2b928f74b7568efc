"""Partitions as Dask's delayed objects."""

import functools
import math
import time
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import dask
import pandas as pd

from ._dask_workers import FAN_IN, coordinate, reduce_own
from ._engines import PartitionPredictor, Partitions, Piece, Result, with_global_index

_MAX_DIRECT_WORKERS = 8  # with more, it is quicker for them to combine their own results
_MAX_DIRECT_PASS_SECONDS = 1  # the scheduler treats workers in a direct pass as idle


class DaskFrame:
    """A Dask DataFrame as a `DistributedFrame`."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.columns = frame, list(frame.columns)

    def partitions(self, columns: list[Hashable]) -> Partitions[Any]:
        """Pandas frames, which are read again for each use."""
        return _DaskFrames(self.frame[columns].to_delayed())

    def predict(self, predictor: PartitionPredictor) -> Any:
        """A series, or a frame if a row has several predictions."""
        predict = functools.partial(_predict_partition, predictor=predictor)
        return self.frame.map_partitions(predict, meta=predict(self.frame._meta))


def _predict_partition(frame: Any, predictor: PartitionPredictor) -> Any:
    results = predictor(frame)
    if results.ndim == 1:
        return pd.Series(results, frame.index, predictor.dtype, "prediction")
    return pd.DataFrame(results, frame.index, predictor.classes)


class _DaskPartitions(Partitions[Any]):
    def __init__(self, parts: list[Any]) -> None:
        self._parts = parts

    def exchange(
        self,
        scatter: Callable[[Any], Mapping[int, Piece]],
        gather: Callable[[int, list[Piece]], Result],
        n_bundles: int,
    ) -> list[Result]:
        bundles, shared = self._bundles(scatter, n_bundles)._parts, _send_once(gather)
        gathered = (dask.delayed(_apply)(shared, *numbered) for numbered in enumerate(bundles))
        return list(dask.compute(*gathered))

    def release(self) -> None:
        self._parts = []

    def _bundles(
        self, scatter: Callable[[Any], Mapping[int, Any]], n_bundles: int
    ) -> "_DaskPartitions":
        pieces = self._map(lambda part: {} if part is None else scatter(part))
        collect = dask.delayed(_drop_none)
        return _DaskPartitions([collect(*(p.get(i) for p in pieces)) for i in range(n_bundles)])

    def _keep(self, function: Callable[[Any], Any]) -> Partitions[Any]:
        parts = list(dask.persist(*self._map(function)))
        try:
            import distributed

            client = distributed.get_client()
        except (ImportError, ValueError):  # Dask's own threads have computed them
            return _DaskPartitions(parts)
        return _PersistedPartitions(parts, client)

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results, fold = self._map(function), dask.delayed(_fold)
        while len(results) > 1:
            starts = range(0, len(results), FAN_IN)
            results = [fold(_Opaque(combine), *results[i : i + FAN_IN]) for i in starts]
        return results[0].compute() if results else None

    def _map(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = _send_once(function)
        return [dask.delayed(_apply)(shared, part) for part in self._parts]


class _DaskFrames(_DaskPartitions):
    """Pandas frames. One task indexes and maps each, so that no more of them wait in memory."""

    def _map(self, function: Callable[[Any], Any]) -> list[Any]:
        shared = _send_once(lambda part, number: function(with_global_index(part, number)))
        return [dask.delayed(_apply)(shared, part, i) for i, part in enumerate(self._parts)]


class _PersistedPartitions(_DaskPartitions):
    """While passes are short it asks the workers directly, in a quarter of the time of tasks.

    If anything goes wrong the tasks are scheduled after all, and Dask recovers what was lost.
    """

    def __init__(self, parts: list[Any], client: Any) -> None:
        super().__init__(parts)
        self._client, self._seconds, self._may_coordinate = client, math.inf, True
        self._assign_keys()

    def coordinate(self, function: Callable[[Partitions[Any]], Result]) -> Result:
        if self._may_coordinate and self._has_short_passes():
            job, worker = (self._keys_by_worker, function), min(self._keys_by_worker)
            results: dict[str, Result] = self._client.run(
                coordinate, *job, workers=[worker], on_error="ignore"
            )
            if results:
                return results[worker]
            self._may_coordinate = False  # or a lasting fault would waste part of every round
        return function(self)

    def _has_short_passes(self) -> bool:
        return bool(self._keys_by_worker) and self._seconds < _MAX_DIRECT_PASS_SECONDS

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        started, results = time.perf_counter(), {}
        if self._has_short_passes() and len(self._keys_by_worker) <= _MAX_DIRECT_WORKERS:
            job = self._keys_by_worker, function, combine
            results = self._client.run(reduce_own, *job, on_error="ignore")
        if self._keys_by_worker and self._keys_by_worker.keys() <= results.keys():
            result = functools.reduce(combine, map(results.get, self._keys_by_worker))
        else:
            result = super()._reduce(function, combine)
            self._assign_keys()
        self._seconds = time.perf_counter() - started
        return result

    def _assign_keys(self) -> None:
        """Give each key to a worker that holds it, or none at all if any key has no holder."""
        import distributed

        futures = distributed.futures_of(self._parts)
        distributed.wait(futures)
        holders = self._client.who_has(futures)
        self._keys_by_worker: dict[str, list[Any]] = {}
        if all(holders.values()):
            for future in futures:
                self._keys_by_worker.setdefault(min(holders[future.key]), []).append(future.key)


class _Opaque:
    """A function that Dask will neither look into nor run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def _send_once(function: Callable[..., Any]) -> Any:
    return dask.delayed(_Opaque(function), traverse=False)


def _apply(shared: _Opaque, *arguments: Any) -> Any:
    return shared.function(*arguments)


def _fold(combine: _Opaque, *results: Any) -> Any:
    return functools.reduce(combine.function, results)


def _drop_none(*pieces: Any) -> list[Any]:
    return [piece for piece in pieces if piece is not None]
