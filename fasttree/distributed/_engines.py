"""The interface through which the algorithms use Dask or Spark."""

import copy
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._estimators.base import BaseEstimator
from .._parameters import check_choice
from .._rules.rule_list import RuleList

Part = TypeVar("Part")
Result = TypeVar("Result")
Piece = TypeVar("Piece")


class PartitionPredictor:
    """A model's method, for partitions that may be empty."""

    def __init__(self, model: Any, method: str, columns: list[Any]) -> None:
        import pandas as pd

        if not isinstance(model, BaseEstimator | RuleList):
            raise TypeError(f"model must be a fasttree model; got {type(model).__name__}")
        self.method = check_choice("method", method, ("predict", "predict_proba"))
        if not hasattr(model, method):
            raise ValueError(f"a {type(model).__name__} has no {method}")
        if isinstance(getattr(model, "classes_", None), list):
            raise ValueError(
                "a model of several labels cannot predict on Dask or Spark; "
                "call its own predict on each partition"
            )
        self._model = copy.copy(model)  # so that a later fit does not change a lazy result
        if isinstance(model, BaseEstimator):
            vars(self._model)["n_jobs"] = 1  # the engine already gives each core a partition
        # A row of missing values reveals absent or repeated columns early, and the output's form.
        schema = getattr(model, "_schema", None)
        offsets = [] if schema is None else list(map(schema.name, schema.offset_columns))
        row = [0.0 if name in offsets else None for name in columns]
        self.example = self._predict(pd.DataFrame([row], columns=columns))
        self.classes = getattr(model, "classes_", None)
        # For pandas. Dask cannot write a column of objects, since it does not know what they are.
        self.dtype = self.example.dtype
        if self.classes is not None and self.dtype.kind in "OU":
            self.dtype = pd.Series(self.classes.tolist()).dtype

    def __call__(self, frame: Any) -> NDArray[Any]:
        return self._predict(frame) if len(frame) else self.example[:0]

    def _predict(self, frame: Any) -> NDArray[Any]:
        return np.asarray(getattr(self._model, self.method)(frame))


class DistributedFrame(Protocol):
    """An engine's frame."""

    columns: list[Hashable]

    def partitions(self, columns: list[Hashable]) -> "Partitions[Any]":
        """Pandas frames, as `with_global_index` indexes them. They are read again for each use."""

    def predict(self, predictor: PartitionPredictor) -> Any:
        """Predict lazily, into the engine's own type."""


def with_global_index(frame: Any, partition: int, first_row: int = 0) -> Any:
    """The pandas frame, with an index that rises through all the partitions."""
    indexed, start = frame.copy(deep=False), (partition << 36) + first_row
    indexed.index = range(start, start + len(frame))
    return indexed


class Partitions(Generic[Part]):
    """A function may be rerun on any worker. One that returns None drops its partition.

    As a context manager, it frees what the workers keep.
    """

    def keep(self, function: Callable[[Part], Result | None]) -> "Partitions[Result]":
        """Map, and leave the results on the workers."""
        return self._keep(partial(_catch_errors, function))

    def reduce(
        self, function: Callable[[Part], Result | None], combine: Callable[[Result, Result], Result]
    ) -> Result:
        """Map, and combine the results in any order. Neither argument may be changed."""
        result = self._reduce(partial(_catch_errors, function), partial(_combine_results, combine))
        if isinstance(result, _PartitionError):
            raise result.error
        if result is None:
            raise ValueError("the frame has no rows, or none with a weight above zero")
        return result  # type: ignore[no-any-return]

    def coordinate(self, function: Callable[["Partitions[Part]"], Result]) -> Result:
        """Call a function that makes many passes with `reduce`, on a worker if that is quicker.

        If that worker is lost the function is called again, perhaps before its last pass has ended.
        """
        return function(self)

    def exchange(
        self,
        scatter: Callable[[Part], Mapping[int, Piece]],
        gather: Callable[[int, list[Piece]], Result],
        n_bundles: int,
    ) -> list[Result]:
        """Bring every partition's piece of each bundle to one worker, and gather them there."""
        raise NotImplementedError

    def shuffle(
        self,
        scatter: Callable[[Part], Mapping[int, Piece]],
        gather: Callable[[list[Piece]], Result],
        n_bundles: int,
    ) -> "Partitions[Result]":
        """As `exchange`, but each bundle that has any pieces stays where it is, as a partition."""
        return self._bundles(scatter, n_bundles).keep(partial(_unless_empty, gather))

    def release(self) -> None:
        """Free what the workers keep."""
        raise NotImplementedError

    def _bundles(
        self, scatter: Callable[[Any], Mapping[int, Any]], n_bundles: int
    ) -> "Partitions[list[Any]]":
        raise NotImplementedError

    def _keep(self, function: Callable[[Any], Any]) -> "Partitions[Any]":
        raise NotImplementedError

    def _reduce(self, function: Callable[[Any], Any], combine: Callable[[Any, Any], Any]) -> Any:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


@dataclass(frozen=True)
class _PartitionError:
    """Bad input travels as a value, or an engine would retry it and wrap it in its own error."""

    error: ValueError


def _catch_errors(function: Callable[[Any], Any], part: Any) -> Any:
    if part is None or isinstance(part, _PartitionError):
        return part
    try:
        return function(part)
    except ValueError as error:
        return _PartitionError(ValueError(f"in one partition, {error}"))


def _unless_empty(gather: Callable[[list[Any]], Any], pieces: list[Any]) -> Any:
    return gather(pieces) if pieces else None


def _combine_results(combine: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    if one is None or isinstance(other, _PartitionError):
        return other
    return one if other is None else _catch_errors(partial(combine, other), one)
