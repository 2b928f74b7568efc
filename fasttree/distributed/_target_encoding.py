"""Target encoding, from sums over the partitions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.row_sampling import uniform_by_key
from .._core.data.target_encoding import factorize_keys
from .._data.factorize import factorize_values
from .._data.features.target_encoding import (
    DerivedFeatures,
    compute_encodings,
    first_row_per_group,
    has_long_runs,
    sum_by_key,
)
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.target_encoding import TargetTransform
from ._encoding import EncodedPartition
from ._engines import Partitions
from ._schema_inference import MAX_CATEGORIES
from ._validation import CrossFitKeys

_KeySums: TypeAlias = tuple[NDArray[np.int64], Floats]  # ascending keys, and the sums of each


@dataclass(frozen=True)
class KeySummer:
    """Sums a partition's targets by key, for each column or pair of columns.

    ``sources`` index `EncodedPartition.categories`, with -1 for no second column.
    Each group must lie in one partition, to be counted once.
    """

    sources: NDArray[np.int32]
    transform_target: TargetTransform
    mean_weight: float
    cross_fit_keys: CrossFitKeys
    is_sorted: list[bool]  # by table; if so, its halves are of groups whatever their order
    seed: int

    def __call__(self, part: EncodedPartition) -> list[_KeySums | None]:
        targets, weights = self.transform_target(
            part.y, part.weights / self.mean_weight, part.offsets
        )
        groups = None if part.groups is None else factorize_values(part.groups)[1]
        tables = []
        for keys, indices, halves in self.locate(part, range(len(self.sources))):
            is_counted = first_row_per_group(indices, groups, weights > 0)
            sums = sum_by_key(indices, len(keys), halves, is_counted, weights, targets)
            tables.append(_merge_keys(keys, sums))
        return tables

    def locate(
        self, part: EncodedPartition, tables: Iterable[int]
    ) -> Iterator[tuple[NDArray[np.int64], NDArray[np.intp], NDArray[np.uint8]]]:
        """For each table: the partition's keys, each row's index in them, and its half."""
        matrix, row_keys = _category_matrix(part), self.cross_fit_keys(part)
        for table in tables:
            half_keys = part.group_keys if self.is_sorted[table] else row_keys
            halves = uniform_by_key(half_keys, (self.seed - 1 - table) % 2**64) < 0.5
            yield *factorize_keys(matrix, *self.sources[table]), halves.view(np.uint8)


@dataclass(frozen=True)
class CrossFitEncoder:
    """Gives the training rows their derived features, without their own targets."""

    summer: KeySummer
    tables: dict[int, tuple[NDArray[np.int64], NDArray[np.float32]]]

    def __call__(self, part: EncodedPartition) -> Matrix:
        columns, located = [], self.summer.locate(part, self.tables)
        for (all_keys, by_half), (keys, indices, halves) in zip(
            self.tables.values(), located, strict=True
        ):
            columns.append(by_half[np.searchsorted(all_keys, keys)[indices], halves])
        return Matrix.from_array(np.concatenate(columns, axis=1))


def find_sorted(runs: EncodedPartition | None, sources: NDArray[np.int32]) -> list[bool]:
    """`KeySummer.is_sorted`, from `RowDependence.runs`."""
    if runs is None:
        return [False] * len(sources)
    return [has_long_runs(factorize_keys(_category_matrix(runs), *each)[1]) for each in sources]


def _category_matrix(part: EncodedPartition) -> Matrix:
    return Matrix.from_columns(len(part.y), [(row, None, True) for row in part.categories])


def fit_target_encodings(
    parts: Partitions[EncodedPartition],
    summer: KeySummer,
    columns: NDArray[np.int32],
    min_count: int,
) -> tuple[DerivedFeatures, CrossFitEncoder]:
    """``columns`` are the schema's categorical ones. A pair with too many keys is dropped."""
    summed = {i: t for i, t in enumerate(parts.reduce(summer, _merge_tables)) if t is not None}
    all_keys, sums = zip(*summed.values(), strict=True)
    kept, values, by_half = zip(*(compute_encodings(each, min_count) for each in sums), strict=True)
    sources = np.append(columns, np.int32(-1))[summer.sources[list(summed)]]
    tables = dict(zip(summed, zip(all_keys, by_half, strict=True), strict=True))
    return DerivedFeatures.from_tables(
        sources, list(map(getitem, all_keys, kept)), list(map(getitem, values, kept))
    ), CrossFitEncoder(summer, tables)


def _merge_tables(
    one: list[_KeySums | None], other: list[_KeySums | None]
) -> list[_KeySums | None]:
    return [
        None if a is None or b is None else _merge_keys(*map(partial(np.append, axis=0), a, b))
        for a, b in zip(one, other, strict=True)
    ]


def _merge_keys(keys: NDArray[np.int64], sums: Floats) -> _KeySums | None:
    in_order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[in_order], prepend=-2))
    if len(firsts) > MAX_CATEGORIES + 2:  # with those for missing and for unseen
        return None
    return keys[in_order[firsts]], np.add.reduceat(sums[in_order], firsts)
