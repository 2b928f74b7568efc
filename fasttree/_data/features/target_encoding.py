"""Cross-fitted target encoding and count encoding, of categorical columns and their pairs."""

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

# With fewer rows of count 0, trees cannot learn what it means, so unseen keys get the median count.
_MIN_SINGLETON_ROWS = 30
_LONG_RUN = 16
_PRIOR_ROWS = 2  # the smoothing: each category starts with this many rows of the mean target


@dataclass(frozen=True, eq=False)
class DerivedFeatures:
    """Look-up tables with a row of ``values`` for each key; see `TargetEncodingTables`."""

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
        """Concatenate each table's keys and values."""
        starts = np.cumsum([0, *map(len, keys)], dtype=np.int64)
        all_values = np.ascontiguousarray(np.concatenate(values))
        return cls(sources, starts, np.concatenate(keys), all_values)

    @property
    def n_columns(self) -> int:
        """The number of derived features."""
        return len(self.sources) * int(self.values.shape[1])

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields by name, as a model file stores them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def followed_by(self, other: Self, n_replaced: int = 0) -> Self:
        """These tables, without the last ``n_replaced``, and then the other's."""
        n_kept = len(self.sources) - n_replaced
        n_keys = self.starts[n_kept]
        return type(self)(
            np.concatenate([self.sources[:n_kept], other.sources]),
            np.concatenate([self.starts[:n_kept], other.starts + n_keys]),
            np.concatenate([self.keys[:n_keys], other.keys]),
            np.concatenate([self.values[:n_keys], other.values]),
        )

    def extend(self, matrix: Matrix) -> Matrix:
        """The matrix with the derived features appended."""
        return matrix.hstack(Matrix.from_array(self._tables.look_up(matrix)))

    def is_valid(self, n_categories: NDArray[np.int64]) -> bool:
        """Whether the core can safely use it, given each column's number of categories."""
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
        """Each part of a key is 0 for a missing value, or else a category's code plus 1."""
        limits = np.repeat(np.append(n_categories, 0)[self.sources], np.diff(self.starts), 0)
        second, first = np.divmod(self.keys, 1 << 31)
        is_known = (self.keys >= 0) & (first <= limits[:, 0]) & (second <= limits[:, 1])
        is_known[self.starts[:-1]] = self.keys[self.starts[:-1]] == -1
        return bool(is_known.all())

    @cached_property
    def _tables(self) -> TargetEncodingTables:
        return TargetEncodingTables(**self.arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DerivedFeatures) and all(
            map(np.array_equal, self.arrays.values(), other.arrays.values())
        )

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), tuple(self.arrays.values())


def as_source_pairs(column_sets: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    """Two column indices for each set of columns; the second is -1 if it has only one."""
    return np.array([[*columns, -1][:2] for columns in column_sets], np.int32)


def fit_derived_features(
    matrix: Matrix,
    column_sets: Sequence[Sequence[int]],
    targets: NDArray[np.float64],
    weights: NDArray[np.float64],
    scheme: ValidationScheme,
    min_count: int,
    seed: int,
) -> tuple[DerivedFeatures, NDArray[np.float32]]:
    """For each column or pair, encode a category by its number of groups and its mean ``targets``.

    Also returns the encoded training rows. There a row's count excludes its own group, and its
    means come from the other half of the rows. With more than two folds, a category's means would
    fall as its own fold's targets rise, and trees learn to exploit that leak.

    ``targets`` has shape (n_outputs, n_rows). Weights are about 1; rows of weight 0 are ignored.
    """
    sources, eligible = as_source_pairs(column_sets), weights > 0
    encoded = np.empty((len(sources), 1 + len(targets), matrix.n_rows), np.float32)
    all_keys, all_values = [], []
    by_scheme = scheme.halves(eligible, seed)
    at_random = scheme.randomized().halves(eligible, seed)
    for columns, source in zip(encoded, sources, strict=True):
        keys, key_codes = factorize_keys(matrix, *source)
        is_sorted = scheme.method != "random" and has_long_runs(key_codes[eligible])
        halves = next(at_random if is_sorted else by_scheme)
        counted = first_row_per_group(key_codes, scheme.groups, eligible)
        sums = sum_by_key(key_codes, len(keys), halves, counted, weights, targets)
        is_kept, values, by_half = compute_encodings(sums, min_count)
        columns[:] = by_half.reshape(-1, len(columns)).take(2 * key_codes + halves, axis=0).T
        all_keys.append(keys[is_kept])
        all_values.append(values[is_kept])
    derived = DerivedFeatures.from_tables(sources, all_keys, all_values)
    return derived, encoded.reshape(-1, matrix.n_rows).T


def has_long_runs(key_codes: NDArray[Any]) -> bool:
    """Whether keys come in long runs, as in panel data. Blocks would put each in one half."""
    n_runs = 1 + np.count_nonzero(np.diff(key_codes))
    n_keys = np.count_nonzero(np.bincount(key_codes))
    return bool(n_runs * _LONG_RUN <= len(key_codes) and n_runs <= 2 * n_keys)


def first_row_per_group(
    key_codes: NDArray[Any], groups: NDArray[np.int32] | None, eligible: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """A mask of one eligible row for each group and key, so that duplicates count once."""
    if groups is None:
        return eligible
    counted: NDArray[np.bool_] = eligible & (np.bincount(groups)[groups] == 1)
    if len(rows := np.flatnonzero(eligible & ~counted)):
        counted[rows[factorize_pairs(groups[rows], key_codes[rows])[0]]] = True
    return counted


def sum_by_key(
    key_codes: NDArray[Any],
    n_keys: int,
    halves: NDArray[Any],
    counted: NDArray[np.bool_],
    weights: NDArray[np.float64],
    targets: NDArray[np.float64],
) -> NDArray[np.float64]:
    """For each key and half: the number of counted rows, the weight, and the weighted targets."""
    slots, sums = 2 * key_codes + halves, np.empty((2 + len(targets), 2 * n_keys))
    for total, factors in zip(sums, (None, 1.0, *targets), strict=True):
        total[:] = np.bincount(slots, counted if factors is None else weights * factors, len(total))
    return sums.T.reshape(n_keys, 2, -1)


def compute_encodings(
    sums: NDArray[np.float64], min_count: int
) -> tuple[NDArray[np.bool_], NDArray[np.float32], NDArray[np.float32]]:
    """A mask of the keys to keep, their encodings for new rows, and those for each training half.

    An encoding is a count and then the means. A key with a count under ``min_count`` would reveal
    its few rows, so it is treated like the first key, which stands for unseen categories.
    """
    totals = sums.sum(axis=1)
    counts = totals[:, 0]
    prior_weight = _PRIOR_ROWS * totals[:, 1].sum() / counts.sum()
    values = np.column_stack((counts, _smoothed_means(totals, prior_weight))).astype(np.float32)
    by_half = np.empty((len(sums), 2, values.shape[1]), np.float32)
    by_half[:, :, 0] = counts[:, None] - 1
    by_half[:, ::-1, 1:] = _smoothed_means(sums, prior_weight / 2)  # from the other half
    by_half[0, :, 0], is_rare = 0, counts < max(min_count, 2)
    by_half[is_rare] = by_half[0]
    if counts[is_rare].sum() < _MIN_SINGLETON_ROWS:
        values[0, 0] = np.quantile(counts - 1, 0.5, weights=counts, method="inverted_cdf")
    return np.append(True, counts[1:] >= min_count), values, by_half


def _smoothed_means(totals: NDArray[np.float64], prior_weight: float) -> NDArray[np.float64]:
    """Means that are smoothed towards the overall mean."""
    weights, sums = totals[..., 1:2], totals[..., 2:]
    overall = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
    means: NDArray[np.float64] = (sums + prior_weight * overall) / (weights + prior_weight)
    return means
