"""Bring the rows of each group into one partition, and number the rows if their order matters."""

from dataclasses import replace
from functools import partial
from operator import or_

import numpy as np
from numpy.typing import NDArray

from .._core.data.row_sampling import uniform_by_key
from .._data.factorize import factorize_values
from ._dependence import Dependence
from ._encoding import Encoded
from ._engines import Partitions
from ._schema_inference import MAX_PARTITION_ROWS


def regroup(
    parts: Partitions[Encoded], dependence: Dependence, n_partitions: int
) -> Partitions[Encoded]:
    """It takes over the partitions.

    If the order matters, each row then has the place of its group's first row, counted from 0.
    """
    is_ordered, has_groups = dependence.method != "random", dependence.find_groups is not None
    if is_ordered:
        with parts as behind:
            sizes = dict(sorted(behind.reduce(_size_by_place, or_).items()))
            starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
            parts = behind.keep(partial(_renumbered, starts))
    if not has_groups:
        return parts
    with parts:
        if len(parts.reduce(_extreme_groups, _join_extremes)) == 1:  # it cannot be kept whole
            return parts.keep(partial(replace, groups=None))
        times = None if dependence.copies is None else dependence.copies.times
        scatter, gather = partial(_scatter, n_partitions), partial(_gather, is_ordered, times)
        return parts.shuffle(scatter, gather, n_partitions)


def _size_by_place(part: Encoded) -> dict[int, int]:
    return {int(part.places[0]): len(part.places)}


def _renumbered(starts: dict[int, int], part: Encoded) -> Encoded:
    return replace(part, places=starts[int(part.places[0])] + np.arange(len(part.places)))


def _extreme_groups(part: Encoded) -> set[int]:
    return {int(part.group_keys.min()), int(part.group_keys.max())}


def _join_extremes(one: set[int], other: set[int]) -> set[int]:
    return {min(one | other), max(one | other)}


def _scatter(n_bundles: int, part: Encoded) -> dict[int, Encoded]:
    bundles = (uniform_by_key(part.group_keys, 1) * n_bundles).astype(np.intp)
    order, ends = np.argsort(bundles, kind="stable"), np.cumsum(np.bincount(bundles))
    return {i: part.take(rows) for i, rows in enumerate(np.split(order, ends[:-1])) if len(rows)}


def _gather(is_ordered: bool, times: int | None, pieces: list[Encoded]) -> Encoded:
    if (n_rows := sum(len(piece.y) for piece in pieces)) > MAX_PARTITION_ROWS:
        raise ValueError(
            f"whole groups would put {n_rows:,} rows, and the limit is "
            f"{MAX_PARTITION_ROWS:,}; use smaller groups or more partitions"
        )
    part = Encoded.joining(pieces)
    part = part.take(np.lexsort((part.places,) if is_ordered else (part.places, part.keys)))
    if times is not None:
        part = replace(part, groups=_divided(part.group_keys, part.y, times))
    firsts, numbers = factorize_values(part.group_keys)
    return replace(part, places=part.places[firsts][numbers])


def _divided(groups: NDArray[np.uint64], y: NDArray[np.float64], size: int) -> NDArray[np.uint64]:
    """Into groups of this many rows, which share their target."""
    order, turns = np.lexsort((y, groups)), np.empty(len(y), np.uint64)
    turns[order] = np.arange(len(y)) - np.searchsorted(groups[order], groups[order])
    return groups + turns // np.uint64(size)
