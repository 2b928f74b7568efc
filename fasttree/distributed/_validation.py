"""Which rows boosting holds out, and which half of a target statistic each row is in.

The driver deals a sample of the groups as one machine deals them all. Every other group goes with
the sampled group that comes before it: in the frame if the order matters, and otherwise by hash.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.row_sampling import uniform_by_key
from .._data.factorize import factorize_values
from .._data.validation.scheme import ValidationScheme, count_short_blocks
from .._estimators.boosting.early_stopping import (
    Dealt,
    HeldOut,
    assemble,
    deal_rows,
    without_heavy_rows,
)
from .._estimators.boosting.objectives import Floats
from .._estimators.boosting.params import Settings
from .._fit_data import Dataset
from ._dependence import Dependence
from ._encoding import Encoded
from ._engines import Partitions

MAX_DEALT_ROWS = 100_000
_MIN_DEALT_OF_CLASS = 1000


class _Members(NamedTuple):
    """Rows, and what dealing needs to know of their groups."""

    keys: NDArray[np.uint64]
    labels: NDArray[np.int32]  # all 0 in regression
    weights: Floats
    groups: NDArray[np.uint64]
    group_labels: NDArray[np.int32]
    group_sizes: NDArray[np.intp]
    places: NDArray[np.int64]

    @classmethod
    def of(cls, part: Encoded, classifies: bool) -> "_Members":
        labels = part.y.astype(np.int32) if classifies else np.zeros(len(part.y), np.int32)
        of_groups = labels, np.ones(len(labels), np.intp)
        if part.groups is not None:
            firsts, numbers = factorize_values(part.groups)
            of_groups = labels[firsts][numbers], np.bincount(numbers)[numbers]
        return cls(part.keys, labels, part.weights, part.group_keys, *of_groups, part.places)

    def take(self, rows: NDArray[np.intp]) -> "_Members":
        return _Members._make(each[rows] for each in self)


class _Lookup:
    """Finds the sampled row that a row goes with, given positions from 0 to under 1."""

    def __init__(self, labels: NDArray[np.int32], positions: Floats) -> None:
        self._order = np.argsort(labels + positions, kind="stable")
        self._sorted = (labels + positions)[self._order]

    def __call__(self, labels: NDArray[np.int32], positions: Floats) -> NDArray[np.intp]:
        before = np.searchsorted(self._sorted, labels + positions, "right") - 1
        first_of_class = np.searchsorted(self._sorted, np.arange(labels.max() + 1))[labels]
        return self._order.take(np.maximum(before, first_of_class), mode="clip")


class Dealer:
    """It is given partitions in which every group is whole."""

    def __init__(
        self, parts: Partitions[Encoded], dependence: Dependence, counts: Floats, n_rows: int
    ) -> None:
        """``counts`` are the classes' rows, and empty in regression."""
        self._parts, self.dependence, self._counts = parts, dependence, counts
        self._n_rows = n_rows

    def halving(self) -> "Halving":
        """For target statistics."""
        if self.dependence.method == "random":
            return Halving()
        return Halving(self._sample.places, count_short_blocks(self._n_rows))

    def holding(self, validation: Any, settings: Settings) -> "Holding | None":
        """None if no rows are held out."""
        if not settings.held_out_share:
            return None
        sample, method, n_classes = self._sample, self.dependence.method, len(self._counts)
        has_copies = self.dependence.copies is not None
        groups = factorize_values(sample.groups)[1] if self.dependence.find_groups else None
        y = sample.labels if n_classes else sample.labels[:, None]
        no_columns = Matrix.from_columns(len(y), [])
        rows = Dataset(no_columns, y, n_classes or 1, None, None if has_copies else groups)
        once = 1 / sample.group_sizes if has_copies else None
        dealt = deal_rows(validation, rows, ValidationScheme(method, groups), once, settings)

        capped = without_heavy_rows(sample.weights, rows.labels) * dealt.judges
        caps = np.zeros(n_classes or 1)
        np.maximum.at(caps, sample.labels, capped)
        by_hash = _Lookup(sample.group_labels, _by_hash(sample))
        by_place = _Lookup(sample.group_labels, sample.places / self._n_rows)
        return Holding(
            dealt,
            by_hash,
            None if method == "random" else by_place,
            caps,
            self._n_rows,
            bool(n_classes),
            has_copies,
            method,
        )

    @cached_property
    def _sample(self) -> _Members:
        """It has enough of every class, and an order that the partitions do not decide."""
        shares = np.array([MAX_DEALT_ROWS / self._n_rows])
        if n_classes := len(self._counts):
            least = min(_MIN_DEALT_OF_CLASS, MAX_DEALT_ROWS / n_classes)
            shares = np.maximum(shares, least / self._counts)
        pieces = self._parts.reduce(partial(_draw, shares, bool(n_classes)), add)
        sample = _Members._make(map(np.concatenate, zip(*pieces, strict=True)))
        order = sample.groups if self.dependence.method == "random" else sample.places
        return sample.take(np.lexsort((sample.weights, sample.labels, sample.keys, order)))


def _by_hash(members: _Members) -> Floats:
    """The seed is not that of `_draw`, or the sampled groups would all come first."""
    return uniform_by_key(members.groups, 2)


def _draw(shares: Floats, classifies: bool, part: Encoded) -> list[_Members]:
    members = _Members.of(part, classifies)
    return [members.take(np.flatnonzero(uniform_by_key(part.keys, 0) < shares[members.labels]))]


@dataclass(frozen=True)
class Halving:
    """Gives one key to the rows that must be in the same half: a group, or a short block."""

    places: NDArray[np.int64] | None = None  # of a sample, ascending; None if order does not matter
    n_blocks: int = 0

    def __call__(self, part: Encoded) -> NDArray[np.uint64]:
        if self.places is None:
            return part.group_keys
        blocks = np.linspace(0, self.n_blocks, len(self.places), endpoint=False)
        return np.interp(part.places, self.places, blocks).astype(np.uint64)


@dataclass(frozen=True)
class Holding:
    """Gives a partition's held-out rows, as `hold_out` gives a table's."""

    dealt: Dealt  # of the sample
    by_hash: _Lookup
    by_place: _Lookup | None  # None if the order does not matter
    caps: Floats  # by class, the most that a row weighs in a validation loss
    n_rows: int
    classifies: bool
    has_copies: bool
    method: str

    @property
    def n_models(self) -> int:
        """With those that fit all the rows."""
        return len(self.dealt.held) + self.dealt.n_final

    @property
    def n_discarded(self) -> int:
        """As `HeldOut.n_discarded`."""
        return len(self.dealt.held) if self.dealt.n_final else 0

    def __call__(self, part: Encoded, mean_weight: float) -> HeldOut:
        members, (held, familiar, _, n_final) = _Members.of(part, self.classifies), self.dealt
        at_random = in_order = self.by_hash(members.group_labels, _by_hash(members))
        if self.by_place is not None:
            in_order = self.by_place(members.group_labels, members.places / self.n_rows)
        weights = np.minimum(part.weights, self.caps[members.labels]) / mean_weight
        own_familiar = None if familiar is None else familiar[:, at_random]
        own = Dealt(held[:, in_order], own_familiar, weights > 0, n_final)
        rows, sets = own.weigh(weights, 1 / members.group_sizes if self.has_copies else None)
        return assemble(rows, sets, n_final, self.method, np.ones(len(weights), bool))
