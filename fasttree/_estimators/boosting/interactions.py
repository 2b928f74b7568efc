"""Interaction constraints: which columns may be used on one path from a root to a leaf."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._data.schema import Schema
from ..._errors import find_closest

Interactions: TypeAlias = str | Collection[Collection[Any]] | None

_MAX_COLUMNS = {"no_interactions": 1, "pairwise": 2}


@dataclass(frozen=True, slots=True)
class FeatureInteractions:
    """The constraints by binned feature, as the core's `InteractionFilter` reads them."""

    max_sources: int  # on a path; 0 if there are sets instead
    sources: NDArray[np.int32]  # a feature's first and last input columns, which may be the same
    indptr: NDArray[np.int64]
    sets: NDArray[np.int32]  # those that hold all of a feature's sources, in CSR form

    def select(self, kept: NDArray[np.intp]) -> Self:
        """The constraints on some features, given in ascending order."""
        sizes = np.diff(self.indptr)
        is_kept = np.repeat(np.isin(np.arange(len(sizes)), kept), sizes)
        indptr = np.append(0, np.cumsum(sizes[kept], dtype=np.int64))
        return replace(self, sources=self.sources[kept], indptr=indptr, sets=self.sets[is_kept])


@dataclass(frozen=True)
class ColumnInteractions:
    """The constraints on the input columns: a limit on their number in a path, or sets of them."""

    max_columns: int = 0  # 0 if there are sets instead
    sets: Sequence[frozenset[int]] = ()  # every column is in at least one

    def allows(self, columns: Collection[int]) -> bool:
        """Whether one path may use all these distinct columns."""
        if self.max_columns:
            return len(columns) <= self.max_columns
        return bool(self._find_common_sets(columns))

    def find_forbidden(self, other: "ColumnInteractions", n_columns: int) -> list[int]:
        """Some columns that may interact under ``other`` but not under these, if there are any."""
        if other.max_columns == 1 or self.max_columns >= other.max_columns > 0:
            return []
        if not other.max_columns:
            return next((sorted(each) for each in other.sets if not self.allows(each)), [])
        for column in range(n_columns):  # every pair has to be allowed
            sets = [self.sets[i] for i in self._sets_by_column.get(column, ())]
            if n_columns in map(len, sets):
                return []
            if strangers := set(range(n_columns)).difference([column], *sets):
                return [column, min(strangers)]
        return []

    def by_feature(self, schema: Schema) -> FeatureInteractions:
        """For the schema's training columns. A derived feature counts as all its sources."""
        columns = [[column] for column in schema.used_columns] + schema.derived_sources.to_lists()
        assert not self.max_columns or max(map(len, columns)) <= 2  # a fit leaves out any others
        sources = np.array([(each[0], each[-1]) for each in columns], np.int32)
        indptr, sets = np.zeros(len(sources) + 1, np.int64), []
        if not self.max_columns:
            sets = list(map(self._find_common_sets, columns))
            np.cumsum(list(map(len, sets)), out=indptr[1:])
        flat = np.fromiter(chain.from_iterable(sets), np.int32)
        return FeatureInteractions(self.max_columns, sources, indptr, flat)

    def _find_common_sets(self, columns: Collection[int]) -> set[int]:
        return set.intersection(*(self._sets_by_column[column] for column in columns))

    @cached_property
    def _sets_by_column(self) -> dict[int, set[int]]:
        found = defaultdict(set)
        for i, columns in enumerate(self.sets):
            for column in columns:
                found[column].add(i)
        return found


def resolve_interaction_cst(interaction_cst: Any, schema: Schema) -> ColumnInteractions | None:
    """Check the parameter. As in scikit-learn, the columns that it does not list form one set."""
    if interaction_cst is None:
        return None
    if isinstance(interaction_cst, str) and interaction_cst in _MAX_COLUMNS:
        return ColumnInteractions(_MAX_COLUMNS[interaction_cst])
    if not (_is_collection(interaction_cst) and all(map(_is_collection, interaction_cst))):
        raise ValueError(
            "interaction_cst must be None, 'pairwise', 'no_interactions' or a list of sets of "
            f"columns, such as [{{'age', 'debt'}}, {{0, 3}}]; got {interaction_cst!r}"
        )
    n_columns = len(schema.features)
    positions = {name: i for i, name in enumerate(schema.names or ())}
    sets = [
        frozenset(_find_column(column, positions, n_columns) for column in columns)
        for columns in interaction_cst
    ]
    sets.append(frozenset(range(n_columns)).difference(*sets))
    return ColumnInteractions(sets=list(filter(None, dict.fromkeys(sets))))


def check_no_new_interaction_cst(wanted: Any, obeyed: Any, schema: Schema) -> None:
    """Raise if trees that were grown under ``obeyed`` could break ``wanted``."""
    if (new := resolve_interaction_cst(wanted, schema)) is None:
        return
    n_columns = len(schema.features)
    old = resolve_interaction_cst(obeyed, schema)
    old = old or ColumnInteractions(sets=[frozenset(range(n_columns))])
    if forbidden := new.find_forbidden(old, n_columns):
        names = [repr(schema.name(column)) for column in forbidden[:5]]
        listed = ", ".join(names) + ", ..." * (len(forbidden) > 5)
        raise ValueError(
            f"interaction_cst does not let {listed} all interact, but the fitted trees may; "
            "warm_start cannot add or tighten a constraint"
        )


def _is_collection(value: Any) -> bool:
    """An iterator is not one: a second fit would find it empty, and so unconstrained."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)


def _find_column(column: Any, positions: dict[Hashable, int], n_columns: int) -> int:
    """An integer is a position, as in ``categorical_features``."""
    column = column.item() if isinstance(column, np.generic) else column
    if isinstance(column, Integral) and not isinstance(column, bool):
        if 0 <= int(column) < n_columns:
            return int(column)
        raise ValueError(
            f"interaction_cst names the position {column}, but those of X's columns are "
            f"0 to {n_columns - 1}"
        )
    if not isinstance(column, bool) and isinstance(column, Hashable) and column in positions:
        return positions[column]
    close = find_closest(column, positions) if isinstance(column, str) else None
    hint = "" if close is None else f". Did you mean {close!r}?"
    raise ValueError(f"interaction_cst names {column!r}, which is not a column of X{hint}")
