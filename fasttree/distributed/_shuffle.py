"""Bring the rows of each group into one partition, and number the rows if their order matters."""

from dataclasses import replace
from functools import partial
from operator import or_

import numpy as np
from numpy.typing import NDArray

from .._core.data.row_sampling import uniform_by_key
from .._data.factorize import factorize_values
from ._dependence import RowDependence
from ._encoding import EncodedPartition
from ._engines import Partitions
from ._schema_inference import MAX_PARTITION_ROWS


def regroup(
    parts: Partitions[EncodedPartition], dependence: RowDependence, n_partitions: int
) -> Partitions[EncodedPartition]:
    """Take over the partitions, and return new ones in which every group is whole.

    If the order matters, each row then has the position of its group's first row, counted from 0.
    """
    is_ordered, has_groups = dependence.method != "random", dependence.find_groups is not None
    if is_ordered:
        with parts as old:
            sizes = dict(sorted(old.reduce(_size_by_position, or_).items()))
            starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
            parts = old.keep(partial(_renumber, starts))
    if not has_groups:
        return parts
    with parts:
        if len(parts.reduce(_extreme_groups, _merge_extremes)) == 1:  # it cannot be kept whole
            return parts.keep(partial(replace, groups=None))
        n_copies = None if dependence.duplicates is None else dependence.duplicates.n_copies
        scatter, gather = partial(_scatter, n_partitions), partial(_gather, is_ordered, n_copies)
        return parts.shuffle(scatter, gather, n_partitions)


def _size_by_position(part: EncodedPartition) -> dict[int, int]:
    return {int(part.positions[0]): len(part.positions)}


def _renumber(starts: dict[int, int], part: EncodedPartition) -> EncodedPartition:
    return replace(part, positions=starts[int(part.positions[0])] + np.arange(len(part.positions)))


def _extreme_groups(part: EncodedPartition) -> set[int]:
    return {int(part.group_keys.min()), int(part.group_keys.max())}


def _merge_extremes(one: set[int], other: set[int]) -> set[int]:
    return {min(one | other), max(one | other)}


def _scatter(n_bundles: int, part: EncodedPartition) -> dict[int, EncodedPartition]:
    bundles = (uniform_by_key(part.group_keys, 1) * n_bundles).astype(np.intp)
    order, ends = np.argsort(bundles, kind="stable"), np.cumsum(np.bincount(bundles))
    return {i: part.take(rows) for i, rows in enumerate(np.split(order, ends[:-1])) if len(rows)}


def _gather(
    is_ordered: bool, n_copies: int | None, pieces: list[EncodedPartition]
) -> EncodedPartition:
    if (n_rows := sum(len(piece.y) for piece in pieces)) > MAX_PARTITION_ROWS:
        raise ValueError(
            f"whole groups would put {n_rows:,} rows, and the limit is "
            f"{MAX_PARTITION_ROWS:,}; use smaller groups or more partitions"
        )
    part = EncodedPartition.concatenate(pieces)
    part = part.take(np.lexsort((part.positions,) if is_ordered else (part.positions, part.keys)))
    if n_copies is not None:
        part = replace(part, groups=_subdivide(part.group_keys, part.y, n_copies))
    firsts, numbers = factorize_values(part.group_keys)
    return replace(part, positions=part.positions[firsts][numbers])


def _subdivide(groups: NDArray[np.uint64], y: NDArray[np.float64], size: int) -> NDArray[np.uint64]:
    """Divide the groups into smaller ones of this many rows with the same target."""
    order, ranks = np.lexsort((y, groups)), np.empty(len(y), np.uint64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(groups[order], groups[order])
    return groups + ranks // np.uint64(size)
