"""Boosting's target statistics, summed over the partitions."""

from collections.abc import Callable, Iterable, Iterator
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
from .._estimators.boosting.objectives import Floats
from ._encoding import Encoded
from ._engines import Partitions
from ._schema_inference import MOST_CATEGORIES

_Tally: TypeAlias = tuple[NDArray[np.int64], Floats]  # ascending keys, and the sums of each


@dataclass(frozen=True)
class Tallier:
    """``sources`` are of `Encoded.categories`, and a second of -1 is none.

    Each group must lie in one partition, to be counted once.
    """

    sources: NDArray[np.int32]
    to_average: Callable[[Floats], Floats]
    mean_weight: float
    halving: Callable[[Encoded], NDArray[np.uint64]]  # rows with one key share a half
    is_sorted: list[bool]  # by table; if so, its halves are of groups whatever their order
    seed: int

    def __call__(self, part: Encoded) -> list[_Tally | None]:
        targets, weights = self.to_average(part.y), part.weights / self.mean_weight
        groups = None if part.groups is None else factorize_values(part.groups)[1]
        tallies = []
        for keys, places, halves in self.locate(part, range(len(self.sources))):
            counted = first_row_per_group(places, groups, weights > 0)
            sums = sum_by_key(places, len(keys), halves, counted, weights, targets)
            tallies.append(_merged(keys, sums))
        return tallies

    def locate(
        self, part: Encoded, tables: Iterable[int]
    ) -> Iterator[tuple[NDArray[np.int64], NDArray[np.intp], NDArray[np.uint8]]]:
        """For each table: the partition's keys, each row's place among them, and its half."""
        matrix, as_divided = _categories_of(part), self.halving(part)
        for table in tables:
            together = part.group_keys if self.is_sorted[table] else as_divided
            halves = uniform_by_key(together, (self.seed - 1 - table) % 2**64) < 0.5
            yield *factorize_keys(matrix, *self.sources[table]), halves.view(np.uint8)


@dataclass(frozen=True)
class OwnColumns:
    """Gives the training rows their derived columns, without their own targets."""

    tallier: Tallier
    tables: dict[int, tuple[NDArray[np.int64], NDArray[np.float32]]]

    def __call__(self, part: Encoded) -> Matrix:
        columns, located = [], self.tallier.locate(part, self.tables)
        for (all_keys, by_half), (keys, places, halves) in zip(
            self.tables.values(), located, strict=True
        ):
            columns.append(by_half[np.searchsorted(all_keys, keys)[places], halves])
        return Matrix.from_array(np.concatenate(columns, axis=1))


def find_sorted(runs: Encoded | None, sources: NDArray[np.int32]) -> list[bool]:
    """`Tallier.is_sorted`, from `Dependence.runs`."""
    if runs is None:
        return [False] * len(sources)
    return [has_long_runs(factorize_keys(_categories_of(runs), *each)[1]) for each in sources]


def _categories_of(part: Encoded) -> Matrix:
    return Matrix.from_columns(len(part.y), [(row, None, True) for row in part.categories])


def learn(
    parts: Partitions[Encoded], tallier: Tallier, columns: NDArray[np.int32], min_count: int
) -> tuple[DerivedFeatures, OwnColumns]:
    """``columns`` are the schema's for the categorical ones. A pair of too many keys is dropped."""
    tallies = {i: t for i, t in enumerate(parts.reduce(tallier, _join)) if t is not None}
    all_keys, sums = zip(*tallies.values(), strict=True)
    kept, values, by_half = zip(*(compute_encodings(each, min_count) for each in sums), strict=True)
    sources = np.append(columns, np.int32(-1))[tallier.sources[list(tallies)]]
    tables = dict(zip(tallies, zip(all_keys, by_half, strict=True), strict=True))
    return DerivedFeatures.from_tables(
        sources, list(map(getitem, all_keys, kept)), list(map(getitem, values, kept))
    ), OwnColumns(tallier, tables)


def _join(one: list[_Tally | None], other: list[_Tally | None]) -> list[_Tally | None]:
    return [
        None if a is None or b is None else _merged(*map(partial(np.append, axis=0), a, b))
        for a, b in zip(one, other, strict=True)
    ]


def _merged(keys: NDArray[np.int64], sums: Floats) -> _Tally | None:
    in_order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[in_order], prepend=-2))
    if len(firsts) > MOST_CATEGORIES + 2:  # with those for missing and for unseen
        return None
    return keys[in_order[firsts]], np.add.reduceat(sums[in_order], firsts)
