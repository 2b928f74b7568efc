"""Columns that are looked up from a row's categories: how common they are, and their targets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.target_encoding import TargetEncodingTables, factorize_keys
from ..factorize import factorize_pairs
from ..validation.scheme import ValidationScheme

_FEWEST_LONE_ROWS = 30  # to teach what a count of 0 means; with fewer, the unseen get a typical one
_LONG_RUN = 16
_PRIOR_ROWS = 2  # of the mean target, which each category starts with


@dataclass(frozen=True, eq=False)
class DerivedFeatures:
    """Tables with a row of ``values`` for each of their ``keys``; see `TargetEncodingTables`."""

    sources: NDArray[np.int32]
    starts: NDArray[np.int64]
    keys: NDArray[np.int64]
    values: NDArray[np.float32]

    @classmethod
    def from_tables(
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
        return matrix.hstack(Matrix.from_array(self._lookups.look_up(matrix)))

    def is_valid(self, n_categories: NDArray[np.int64]) -> bool:
        """Whether the kernels can trust it, given each column's categories; 0 for numbers."""
        sources, starts, n_keys = self.sources, self.starts, self.keys.size
        return bool(
            [array.dtype.str[1:] for array in self.arrays.values()] == ["i4", "i8", "i8", "f4"]
            and [array.ndim for array in self.arrays.values()] == [2, 1, 1, 2]
            and sources.shape[1] == 2
            and self.n_columns > 0
            and len(self.values) == n_keys < 2**29
            and (len(starts), starts[0], starts[-1]) == (len(sources) + 1, 0, n_keys)
            and (starts[:-1] < starts[1:]).all()
            and ((sources >= -1) & (sources < len(n_categories))).all()
            and (sources[:, 0] >= 0).all()
            and n_categories[sources[sources >= 0]].all()
            and self._has_known_keys(n_categories)
        )

    def _has_known_keys(self, n_categories: NDArray[np.int64]) -> bool:
        """Each part of a key is 0 if missing, or else a category's number plus 1."""
        limits = np.repeat(np.append(n_categories, 0)[self.sources], np.diff(self.starts), 0)
        second, first = np.divmod(self.keys, 1 << 31)
        is_known = (self.keys >= 0) & (first <= limits[:, 0]) & (second <= limits[:, 1])
        is_known[self.starts[:-1]] = self.keys[self.starts[:-1]] == -1
        return bool(is_known.all())

    @cached_property
    def _lookups(self) -> TargetEncodingTables:
        return TargetEncodingTables(**self.arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DerivedFeatures) and all(
            map(np.array_equal, self.arrays.values(), other.arrays.values())
        )

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(self.arrays.values())


def as_source_pairs(groups: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    """Two columns for each group; the second is -1 if it has only one."""
    return np.array([[*group, -1][:2] for group in groups], np.int32)


def fit_derived_features(
    matrix: Matrix,
    column_sets: Sequence[Sequence[int]],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
    division: ValidationScheme,
    min_count: int,
    seed: int,
) -> tuple[DerivedFeatures, NDArray[np.float32]]:
    """For each column or pair, the number of groups alike in it, and their mean ``targets``.

    Also returns those columns for the rows themselves. There a row does not count its own group,
    and its means are of the other half of the rows. With more folds than two, a category's means
    would fall as its own fold's targets rise, and trees learn to read that.

    ``targets`` is by output and row. Weights are about 1; rows of no weight count for nothing.
    """
    sources, takes_part = as_source_pairs(column_sets), weights > 0
    own = np.empty((len(sources), 1 + len(targets), matrix.n_rows), np.float32)
    all_keys, all_values = [], []
    as_divided, at_random = (
        each.halves(takes_part, seed) for each in (division, division.randomized())
    )
    for columns, source in zip(own, sources, strict=True):
        keys, places = factorize_keys(matrix, *source)
        is_sorted = division.method != "random" and has_long_runs(places[takes_part])
        halves = next(at_random if is_sorted else as_divided)
        counted = first_row_per_group(places, division.groups, takes_part)
        sums = sum_by_key(places, len(keys), halves, counted, weights, targets)
        is_kept, values, by_half = compute_encodings(sums, min_count)
        columns[:] = by_half.reshape(-1, len(columns)).take(2 * places + halves, axis=0).T
        all_keys.append(keys[is_kept])
        all_values.append(values[is_kept])
    return DerivedFeatures.from_tables(sources, all_keys, all_values), own.reshape(
        -1, matrix.n_rows
    ).T


def has_long_runs(places: NDArray[Any]) -> bool:
    """As a panel's stores do. Blocks would leave each in one half, with no means from the other."""
    n_runs, n_keys = 1 + np.count_nonzero(np.diff(places)), np.count_nonzero(np.bincount(places))
    return bool(n_runs * _LONG_RUN <= len(places) and n_runs <= 2 * n_keys)


def first_row_per_group(
    places: NDArray[Any], groups: NDArray[np.int32] | None, takes_part: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Among the rows that take part, one for each group and key: copies must not add to a count."""
    if groups is None:
        return takes_part
    counted: NDArray[np.bool_] = takes_part & (np.bincount(groups)[groups] == 1)
    if len(rows := np.flatnonzero(takes_part & ~counted)):
        counted[rows[factorize_pairs(groups[rows], places[rows])[0]]] = True
    return counted


def sum_by_key(
    places: NDArray[Any],
    n_keys: int,
    halves: NDArray[Any],
    counted: NDArray[np.bool_],
    weights: NDArray[np.float64],
    targets: NDArray[np.float64],
) -> NDArray[np.float64]:
    """By key and half: the counted rows, and all the rows' weight and weighted targets."""
    cells, sums = 2 * places + halves, np.empty((2 + len(targets), 2 * n_keys))
    for total, factors in zip(sums, (None, 1.0, *targets), strict=True):
        total[:] = np.bincount(cells, counted if factors is None else weights * factors, len(total))
    return sums.T.reshape(n_keys, 2, -1)


def compute_encodings(
    sums: NDArray[np.float64], min_count: int
) -> tuple[NDArray[np.bool_], NDArray[np.float32], NDArray[np.float32]]:
    """Which keys to keep; and a count and means by key, for new rows and by half for tallied ones.

    A key with a count under ``min_count`` would reveal its few rows, so it is treated as the
    first key, which stands for the unseen.
    """
    whole = sums.sum(axis=1)
    counts = whole[:, 0]
    prior_weight = _PRIOR_ROWS * whole[:, 1].sum() / counts.sum()
    values = np.column_stack((counts, _shrunk(whole, prior_weight))).astype(np.float32)
    by_half = np.empty((len(sums), 2, values.shape[1]), np.float32)
    by_half[:, :, 0], by_half[:, ::-1, 1:] = counts[:, None] - 1, _shrunk(sums, prior_weight / 2)
    by_half[0, :, 0], is_alone = 0, counts < max(min_count, 2)
    by_half[is_alone] = by_half[0]
    if counts[is_alone].sum() < _FEWEST_LONE_ROWS:
        values[0, 0] = np.quantile(counts - 1, 0.5, weights=counts, method="inverted_cdf")
    return np.append(True, counts[1:] >= min_count), values, by_half


def _shrunk(tallied: NDArray[np.float64], prior_weight: float) -> NDArray[np.float64]:
    weights, sums = tallied[..., 1:2], tallied[..., 2:]
    overall = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
    means: NDArray[np.float64] = (sums + prior_weight * overall) / (weights + prior_weight)
    return means
