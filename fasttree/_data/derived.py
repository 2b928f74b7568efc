"""Columns that are looked up from a row's categories: how common they are, and their targets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.lookups import Lookups, number_keys
from .._core.matrix import Matrix
from .seeds import generator_for

_FEWEST_LONE_ROWS = 30  # to teach what a count of 0 means; with fewer, the unseen get a typical one
_PRIOR_ROWS = 2  # of the mean target, which each category starts with


@dataclass(frozen=True, eq=False)
class Derived:
    """Tables with a row of ``values`` for each of their ``keys``; see `Lookups`."""

    sources: NDArray[np.int32]
    starts: NDArray[np.int64]
    keys: NDArray[np.int64]
    values: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        sources: NDArray[np.int32],
        keys: Sequence[NDArray[np.int64]],
        values: Sequence[NDArray[np.float32]],
    ) -> Self:
        """From each table's keys and values."""
        starts = np.cumsum([0, *map(len, keys)], dtype=np.int64)
        return cls(
            sources, starts, np.concatenate(keys), np.ascontiguousarray(np.concatenate(values))
        )

    @property
    def n_columns(self) -> int:
        """How many the tables give between them."""
        return len(self.sources) * int(self.values.shape[1])

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """By name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def extend(self, matrix: Matrix) -> Matrix:
        """The matrix, and then the derived columns."""
        return matrix.beside(Matrix.from_array(self._lookups.look_up(matrix)))

    def is_sound(self, categorical: NDArray[np.bool_]) -> bool:
        """Whether the kernels can trust it, given which columns hold categories."""
        sources, starts, n_keys = self.sources, self.starts, self.keys.size
        return bool(
            [array.dtype.str[1:] for array in self.arrays.values()] == ["i4", "i8", "i8", "f4"]
            and [array.ndim for array in self.arrays.values()] == [2, 1, 1, 2]
            and sources.shape[1] == 2
            and self.n_columns > 0
            and len(self.values) == n_keys < 2**29
            and (len(starts), starts[0], starts[-1]) == (len(sources) + 1, 0, n_keys)
            and (starts[:-1] < starts[1:]).all()
            and ((sources >= -1) & (sources < len(categorical))).all()
            and (sources[:, 0] >= 0).all()
            and categorical[sources[sources >= 0]].all()
        )

    @cached_property
    def _lookups(self) -> Lookups:
        return Lookups(**self.arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Derived) and all(
            map(np.array_equal, self.arrays.values(), other.arrays.values())
        )

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(self.arrays.values())


def as_sources(groups: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    """Two columns for each group; the second is -1 if it has only one."""
    return np.array([[*group, -1][:2] for group in groups], np.int32)


def learn_statistics(
    matrix: Matrix,
    groups: Sequence[Sequence[int]],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
    seed: int,
) -> tuple[Derived, NDArray[np.float32]]:
    """For each column or pair, the number of rows alike in it, and their mean ``targets``.

    Also returns those columns for the rows themselves. There a row does not count itself, and its
    means are of the other half of the rows. With more folds than two, a category's means would
    fall as its own fold's targets rise, and trees learn to read that.

    ``targets`` is by output and row. Weights are about 1; rows of no weight count for nothing.
    """
    sources = as_sources(groups)
    own = np.empty((len(groups), 1 + len(targets), matrix.n_rows), np.float32)
    generator, takes_part = generator_for(seed), weights > 0
    halves, all_keys, all_values = np.zeros(matrix.n_rows, np.uint8), [], []
    for columns, group in zip(own, sources, strict=True):
        keys, places = number_keys(matrix, *group)
        halves[takes_part] = generator.randint(0, 2, np.count_nonzero(weights), np.uint8)
        values, by_half = statistics_of(tally(places, len(keys), halves, weights, targets))
        columns[:] = by_half.reshape(-1, len(columns)).take(2 * places + halves, axis=0).T
        columns[0] -= takes_part
        all_keys.append(keys)
        all_values.append(values)
    return Derived.of(sources, all_keys, all_values), own.reshape(-1, matrix.n_rows).T


def tally(
    places: NDArray[Any],
    n_keys: int,
    halves: NDArray[Any],
    weights: NDArray[np.float64],
    targets: NDArray[np.float64],
) -> NDArray[np.float64]:
    """By key and half: the rows, their weight, and their weighted targets."""
    cells, sums = 2 * places + halves, np.empty((2 + len(targets), 2 * n_keys))
    for total, factors in zip(sums, (None, 1.0, *targets), strict=True):
        total[:] = np.bincount(
            cells, weights > 0 if factors is None else weights * factors, len(total)
        )
    return sums.T.reshape(n_keys, 2, -1)


def statistics_of(sums: NDArray[np.float64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A count and means by key: for new rows, and by half for the rows that were tallied."""
    whole = sums.sum(axis=1)
    counts = whole[:, :1]
    values = np.concatenate((counts, _shrunk(whole, _PRIOR_ROWS)), axis=1, dtype=np.float32)
    by_half = np.empty((len(sums), 2, values.shape[1]), np.float32)
    by_half[:, :, 0], by_half[:, ::-1, 1:] = counts, _shrunk(sums, _PRIOR_ROWS / 2)
    if np.count_nonzero(counts == 1) < _FEWEST_LONE_ROWS:
        values[0, 0] = np.quantile(counts - 1, 0.5, weights=counts, method="inverted_cdf")
    return values, by_half


def _shrunk(tallied: NDArray[np.float64], prior_rows: float) -> NDArray[np.float64]:
    weights, sums = tallied[..., 1:2], tallied[..., 2:]
    overall = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
    means: NDArray[np.float64] = (sums + prior_rows * overall) / (weights + prior_rows)
    return means
