"""Partitions as Spark's RDDs. A large Spark partition is read in several pieces."""

import math
import pickle
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from ._engines import PartitionPredictor, Partitions, Piece, Result, with_global_index

_FAN_IN = 8
_PIECE_BYTES = 1 << 28
_MIN_ROW_BYTES = 256  # a narrow row still has scores, for each class
_MAX_LINEAGE = 64  # of RDDs; Spark recurses over it, and overflows its stack at a few hundred


class SparkFrame:
    """A Spark DataFrame as a `DistributedFrame`."""

    def __init__(self, frame: Any) -> None:
        self.frame, self.columns = frame, list(frame.columns)

    def partitions(self, columns: list[Hashable]) -> Partitions[Any]:
        """Pandas frames, which are read again for each use."""
        if type(self.frame).__module__.startswith("pyspark.sql.connect"):
            raise TypeError(
                "a distributed fit needs RDDs, which Spark Connect does not have; fit in a classic "
                "Spark session. ft.distributed.predict works with either"
            )
        numbers = {name: str(i) for i, name in enumerate(self.columns)}
        selected = self._numbered().select([numbers[name] for name in columns])
        return _ArrowPartitions(selected, columns)

    def predict(self, predictor: PartitionPredictor) -> Any:
        """The frame with one more column, of arrays if a row has several predictions."""
        name = _output_column(predictor)
        if name in map(str.lower, self.columns):
            raise ValueError(f"the frame already has a column {name!r}; rename or drop it")
        arrow_type = _output_type(predictor)
        added = StructField(name, from_arrow_type(arrow_type, prefer_timestamp_ntz=True))
        # The model uses no repeated column, but an Arrow table is read only if its names differ.
        counts = Counter(self.columns)
        names = [n if counts[n] == 1 else f"{n} ({i})" for i, n in enumerate(self.columns)]
        fields = [
            StructField(str(i), f.dataType, f.nullable, f.metadata)
            for i, f in enumerate(self.frame.schema)
        ]
        score = partial(_predict_batches, predictor, names, arrow_type)
        scored = self._numbered().mapInArrow(score, StructType([*fields, added]))
        return scored.toDF(*self.columns, name)

    def _numbered(self) -> Any:
        """Spark reads a dot in a name as a path, and ignores case."""
        return self.frame.toDF(*map(str, range(len(self.columns))))


def _output_column(predictor: PartitionPredictor) -> str:
    return "prediction" if predictor.method == "predict" else "probability"


def _output_type(predictor: PartitionPredictor) -> Any:
    """An Arrow type that Spark supports and that holds every class."""
    is_class = predictor.method == "predict" and predictor.classes is not None
    values: Any = predictor.classes if is_class else predictor.example
    arrow_type = _as_arrow(values).type
    if values.dtype.kind in "mM" and (values != values.astype(_microseconds(values))).any():
        raise ValueError("the model's classes are times finer than Spark's microseconds")
    return pa.int64() if pa.types.is_unsigned_integer(arrow_type) else arrow_type


def _microseconds(times: Any) -> str:
    return f"{times.dtype.kind}8[us]"


def _as_arrow(values: Any) -> Any:
    if values.dtype.kind in "mM" and values.dtype != "M8[D]":  # which are dates
        values = values.astype(_microseconds(values))
    if values.ndim == 1:
        return pa.array(values)
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(starts, values.ravel())


def _predict_batches(
    predictor: PartitionPredictor, names: list[str], arrow_type: Any, batches: Iterator[Any]
) -> Iterator[Any]:
    for batch in batches:
        if batch.num_rows:
            values = _as_arrow(predictor(batch.rename_columns(names)))
            yield batch.append_column(_output_column(predictor), values.cast(arrow_type))


class _RddPartitions(Partitions[Any]):
    """``source`` is the result of applying ``steps`` to ``origin``."""

    _max_collected = _FAN_IN  # results; more could exceed the driver's default limit of 1 GB

    def __init__(self, source: Any, origin: Any = None, steps: tuple[Any, ...] = ()) -> None:
        self._source, self._origin, self._steps = source, origin or self, steps

    def exchange(
        self,
        scatter: Callable[[Any], Mapping[int, Piece]],
        gather: Callable[[int, list[Piece]], Result],
        n_bundles: int,
    ) -> list[Result]:
        bundles = self._grouped(scatter, min(n_bundles, 2 * self._source.getNumPartitions()))
        results = bundles.map(lambda pair: (pair[0], gather(*pair))).collectAsMap()
        return [results[bundle] for bundle in range(n_bundles)]

    def release(self) -> None:
        self._source.unpersist()

    def _bundles(
        self, scatter: Callable[[Any], Mapping[int, Any]], n_bundles: int
    ) -> "_RddPartitions":
        return _RddPartitions(self._grouped(scatter, n_bundles).values())

    def _grouped(self, scatter: Callable[[Any], Mapping[int, Any]], n_partitions: int) -> Any:
        pieces = self._source.flatMap(lambda part: () if part is None else scatter(part).items())
        return pieces.groupByKey(n_partitions).mapValues(list)

    def _keep(self, function: Callable[[Any], Any]) -> Partitions[Any]:
        steps = (*self._steps, function)
        if len(steps) % _MAX_LINEAGE:
            kept = self._map(function)
        else:
            kept = self._origin._map(partial(reduce, lambda part, step: step(part), steps))
        kept.persist(StorageLevel.MEMORY_AND_DISK)._jrdd.count()  # without a trip through Python
        return _RddPartitions(kept, self._origin, steps)

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results = self._source.mapPartitions(partial(_fold, function, combine))
        return self._combine(results, combine)

    def _combine(self, results: Any, combine: Callable[[Any, Any], Any]) -> Any:
        while (n := results.getNumPartitions()) > self._max_collected:
            fewer = results.coalesce(math.ceil(n / _FAN_IN), shuffle=True)
            results = fewer.mapPartitions(lambda some: [reduce(combine, some, None)])
        return reduce(combine, results.collect(), None)

    def _map(self, function: Callable[[Any], Any]) -> Any:
        return self._source.map(function)


class _ArrowPartitions(_RddPartitions):
    """Its source is still a DataFrame, whose rows only Arrow brings to Python quickly."""

    _max_collected = 2  # these are samples of rows

    def __init__(self, source: Any, names: list[Hashable]) -> None:
        super().__init__(source)
        self._names = names

    def release(self) -> None:
        pass

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results = self._map_pickled(partial(_fold, function, combine))
        if self._source.rdd.getNumPartitions() > self._max_collected:
            return self._combine(results.rdd.map(_unpickle), combine)
        return reduce(combine, map(_unpickle, results.collect()), None)  # with no second trip

    def _map(self, function: Callable[[Any], Any]) -> Any:
        return self._map_pickled(partial(map, function)).rdd.map(_unpickle)

    def _map_pickled(self, job: Callable[[Iterator[Any]], Iterator[Any]]) -> Any:
        return self._source.mapInArrow(partial(_apply, job, self._names, _PIECE_BYTES), "it binary")


def _fold(
    function: Callable[[Any], Any], combine: Callable[[Any, Any], Any], parts: Iterator[Any]
) -> Iterator[Any]:
    yield reduce(combine, map(function, parts), None)


def _unpickle(row: Any) -> Any:
    return pickle.loads(row[0])


def _apply(
    job: Callable[[Iterator[Any]], Iterator[Any]],
    names: list[Hashable],
    max_bytes: int,
    batches: Iterator[Any],
) -> Iterator[Any]:
    for result in job(_read_frames(names, max_bytes, batches)):
        yield pa.record_batch({"it": [pickle.dumps(result, pickle.HIGHEST_PROTOCOL)]})


def _read_frames(names: list[Hashable], max_bytes: int, batches: Iterator[Any]) -> Iterator[Any]:
    """A partition, in pieces. Neither Arrow nor Spark can pass on an object of over 2 GB."""
    context: Any = TaskContext.get()
    first_row = 0
    while piece := _read_piece(batches, max_bytes):
        table = pa.Table.from_batches(piece).rename_columns(names)
        frame = table.to_pandas(integer_object_nulls=True, date_as_object=False)
        yield with_global_index(frame, context.partitionId(), first_row)
        first_row += len(frame)


def _read_piece(batches: Iterator[Any], max_bytes: int) -> list[Any]:
    piece, n_bytes = [], 0
    for batch in batches:
        piece.append(batch)
        n_bytes += max(batch.nbytes, batch.num_rows * max(batch.num_columns, _MIN_ROW_BYTES))
        if n_bytes >= max_bytes:
            break
    return piece
