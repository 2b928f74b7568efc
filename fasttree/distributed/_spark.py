"""Partitions as Spark's RDDs, each of one object."""

import math
import pickle
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import StructField, StructType

from ._engines import Partitions, Piece, Result
from ._predicting import Scorer

_FAN_IN = 8
_LONGEST_LINEAGE = 64  # of RDDs; Spark recurses over it, and overflows its stack at a few hundred


@dataclass(frozen=True)
class SparkFrame:
    """A `Frame`."""

    frame: Any

    @property
    def columns(self) -> list[Hashable]:
        """Their names."""
        return list(self.frame.columns)

    def partitions(self, columns: list[Hashable]) -> Partitions[Any]:
        """Pandas frames, which are read again for each use."""
        numbered = [f"{_quoted(name)} AS `{i}`" for i, name in enumerate(columns)]
        return _Raw(self.frame.selectExpr(numbered), columns)

    def predict(self, scorer: Scorer) -> Any:
        """The frame with one more column, of arrays if a row has several answers."""
        name = "prediction" if scorer.method == "predict" else "probability"
        if name in map(str.lower, self.frame.columns):
            raise ValueError(f"the frame already has a column {name!r}; rename or drop it")
        kind = _type_for(scorer)
        schema = StructType([*self.frame.schema, StructField(name, from_arrow_type(kind))])
        # By position, since Spark reads a dot in a name as a path.
        plain = self.frame.toDF(*map(str, range(len(self.columns))))
        return plain.mapInArrow(partial(_scored, scorer, schema.names, kind), schema)


def _quoted(name: Hashable) -> str:
    return "`" + str(name).replace("`", "``") + "`"


def _type_for(scorer: Scorer) -> Any:
    """One that Spark has, and that holds every class."""
    is_class = scorer.method == "predict" and scorer.classes is not None
    kind = _as_arrow(scorer.classes if is_class else scorer.example).type
    return pa.int64() if pa.types.is_unsigned_integer(kind) else kind


def _as_arrow(answers: Any) -> Any:
    if answers.ndim == 1:
        return pa.array(answers)
    starts = np.arange(0, answers.size + 1, answers.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(starts, answers.ravel())


def _scored(scorer: Scorer, names: list[str], kind: Any, batches: Iterator[Any]) -> Iterator[Any]:
    for batch in batches:
        if batch.num_rows:
            named = batch.rename_columns(names[:-1])
            yield named.append_column(names[-1], _as_arrow(scorer(named)).cast(kind))


class _Kept(Partitions[Any]):
    """``source`` is what ``steps`` have made of ``origin``."""

    _most_collected = _FAN_IN  # results; more could pass the driver's default limit of 1 GB

    def __init__(self, source: Any, origin: Any = None, steps: tuple[Any, ...] = ()) -> None:
        self._source, self._origin, self._steps = source, origin or self, steps

    def exchange(
        self,
        scatter: Callable[[Any], Mapping[int, Piece]],
        gather: Callable[[int, list[Piece]], Result],
        n_bundles: int,
    ) -> list[Result]:
        pieces = self._source.flatMap(lambda part: () if part is None else scatter(part).items())
        bundles = pieces.groupByKey(min(n_bundles, 2 * pieces.getNumPartitions()))
        results = bundles.map(lambda pair: (pair[0], gather(pair[0], list(pair[1])))).collectAsMap()
        return [results[bundle] for bundle in range(n_bundles)]

    def release(self) -> None:
        self._source.unpersist()

    def _keep(self, function: Callable[[Any], Any]) -> Partitions[Any]:
        steps = (*self._steps, function)
        if len(steps) % _LONGEST_LINEAGE:
            kept = self._map(function)
        else:
            kept = self._origin._map(partial(reduce, lambda part, step: step(part), steps))
        kept.persist(StorageLevel.MEMORY_AND_DISK)._jrdd.count()  # without a trip through Python
        return _Kept(kept, self._origin, steps)

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        results = self._map(function)
        while (n := results.getNumPartitions()) > self._most_collected:
            fewer = results.coalesce(math.ceil(n / _FAN_IN), shuffle=True)
            results = fewer.mapPartitions(lambda some: [reduce(combine, some, None)])
        return reduce(combine, results.collect(), None)

    def _map(self, function: Callable[[Any], Any]) -> Any:
        return self._source.map(function)


class _Raw(_Kept):
    """Its source is still a DataFrame, whose rows only Arrow brings to Python quickly."""

    _most_collected = 2  # these are samples of rows

    def __init__(self, source: Any, names: list[Hashable]) -> None:
        super().__init__(source)
        self._names = names

    def release(self) -> None:
        pass

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        if self._source.rdd.getNumPartitions() > self._most_collected:
            return super()._reduce(function, combine)
        results = self._pickled(function).toArrow()["it"]  # spares a second trip through Python
        return reduce(combine, (pickle.loads(each.as_buffer()) for each in results), None)

    def _map(self, function: Callable[[Any], Any]) -> Any:
        return self._pickled(function).rdd.map(lambda row: pickle.loads(row[0]))

    def _pickled(self, function: Callable[[Any], Any]) -> Any:
        return self._source.mapInArrow(partial(_applied, function, self._names), "it binary")


def _applied(
    function: Callable[[Any], Any], names: list[Hashable], batches: Iterator[Any]
) -> Iterator[Any]:
    if read := list(batches):
        table = pa.Table.from_batches(read).rename_columns(names)
        frame = table.to_pandas(integer_object_nulls=True, date_as_object=False)
        yield pa.record_batch({"it": [pickle.dumps(function(frame), pickle.HIGHEST_PROTOCOL)]})
