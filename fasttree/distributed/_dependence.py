"""Dependent rows: detect duplicates and serial dependence, and shuffle groups together."""

import math
from dataclasses import dataclass, replace
from functools import partial
from operator import add, or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.row_sampling import uniform_by_key
from .._core.data.row_values import hash_rows
from .._data.factorize import factorize_values
from .._data.validation.duplicates import Duplicates, find_duplicates
from .._data.validation.row_sample import RowSampler
from .._data.validation.scheme import ValidationMethod, ValidationScheme
from .._estimators.boosting.early_stopping import check_validation
from ._columns import ColumnRoles
from ._encoding import EncodedPartition, FindGroups, PartitionEncoder
from ._engines import DistributedFrame, Partitions
from ._schema_inference import MAX_PARTITION_ROWS, FrameSummary, concat_frames

_MIN_RUNS = 32  # of neighbouring rows, in a sample


@dataclass(frozen=True)
class DuplicateGrouper:
    """Rows that are equal in ``columns`` are copies, with the exceptions that a sample showed."""

    columns: NDArray[np.intp]
    common: NDArray[np.uint64]  # hashes of rows that are equal but are not copies
    aliases: NDArray[np.uint64]  # two rows: the hashes of near copies, ascending, and their groups'
    n_copies: int | None  # of every row, if rows are also equal by chance

    def __call__(self, _: Any, matrix: Matrix, keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
        hashes = hash_rows(matrix, self.columns)
        near = np.flatnonzero(np.isin(hashes, self.aliases[0]))
        hashes[near] = self.aliases[1, np.searchsorted(self.aliases[0], hashes[near])]
        return np.where(np.isin(hashes, self.common), keys, hashes)


@dataclass(frozen=True)
class RowDependence:
    """A `ValidationScheme`, with a function in place of the groups."""

    method: ValidationMethod = "random"
    find_groups: FindGroups | None = None
    runs: EncodedPartition | None = None  # a sample of neighbouring rows, if the order matters

    @property
    def duplicates(self) -> DuplicateGrouper | None:
        """None if the groups are the user's."""
        return self.find_groups if isinstance(self.find_groups, DuplicateGrouper) else None


def find_dependence(
    validation: Any,
    frame: DistributedFrame,
    summary: FrameSummary,
    encoder: PartitionEncoder,
    is_needed: bool,
) -> RowDependence:
    """The counterpart of `choose_scheme`. It may read the frame once."""
    roles = summary.roles
    method = check_validation(validation)
    if not is_needed:
        return RowDependence()
    given = None if roles.groups is None else partial(_given_groups, roles)
    if method == "random":
        return RowDependence(method, given)
    runs, *scattered = _draw_samples(frame, summary)
    if method != "auto":
        return RowDependence(method, given, encoder(runs))
    sampler, has_weight = _make_sampler(encoder, roles, runs)
    if len(sampler.rows) < 2:
        return RowDependence("random", given)
    groups = None if given is None else factorize_values(roles.group_keys(runs))[1]
    y = sampler.y if roles.classifies else sampler.y[:, None]
    scheme = ValidationScheme.infer(sampler.matrix, y, has_weight, groups)
    inferred = None if scattered or scheme.groups is None else scheme.groups[has_weight]
    method, found = scheme.method, given or _make_grouper(sampler, scheme.duplicates, inferred)
    if found is None and scattered:
        sampler = _make_sampler(encoder, roles, scattered[0])[0]
        found = _make_grouper(sampler, find_duplicates(sampler))
    return RowDependence(method, found, None if method == "random" else encoder(runs))


def _given_groups(roles: ColumnRoles, frame: Any, *_: object) -> NDArray[np.uint64]:
    return roles.group_keys(frame)


def _draw_samples(frame: DistributedFrame, summary: FrameSummary) -> list[Any]:
    """Runs of neighbouring rows and, unless those are all, scattered rows to find copies in."""
    draw = partial(_draw_partition, summary.roles, summary.n_rows, len(summary.sample))
    drawn = frame.partitions(summary.roles.names).reduce(draw, add)
    return [concat_frames(list(pieces)).sort_index() for pieces in zip(*drawn, strict=True)]


def _draw_partition(
    roles: ColumnRoles, n_rows: int, n_sampled: int, frame: Any
) -> list[list[Any]] | None:
    if not len(frame):
        return None
    if (fraction := n_sampled / n_rows) >= 1:
        return [[frame]]
    n_runs = math.ceil(_MIN_RUNS * len(frame) / n_rows)
    in_runs = np.linspace(0, n_runs, len(frame), endpoint=False) % 1 < fraction
    return [[frame[in_runs], frame[uniform_by_key(roles.keys(frame), 0) < fraction]]]


def _make_sampler(
    encoder: PartitionEncoder, roles: ColumnRoles, sample: Any
) -> tuple[RowSampler, NDArray[np.bool_]]:
    y, weights = encoder.targets_and_weights(sample)
    matrix = Matrix.from_columns(len(sample), encoder.convert(sample))
    # `ValidationScheme.infer` looks at the first of several outputs.
    targets = y.astype(np.int32) if roles.classifies else y.reshape(len(y), -1)[:, 0]
    return RowSampler(matrix, targets, roles.classifies, np.flatnonzero(weights)), weights > 0


def _make_grouper(
    sampler: RowSampler, duplicates: Duplicates | None, inferred: NDArray[np.int32] | None = None
) -> DuplicateGrouper | None:
    """``inferred`` are the groups of a whole frame's scheme, which may be of near copies."""
    if inferred is not None and (duplicates is None or (duplicates.groups != inferred).any()):
        duplicates = Duplicates(inferred, np.arange(sampler.matrix.n_columns))
    if duplicates is None:
        return None
    hashes, groups = hash_rows(sampler.matrix, duplicates.columns)[sampler.rows], duplicates.groups
    (firsts, equal), sizes = factorize_values(hashes), np.bincount(groups)[groups]
    is_divided = sizes < np.bincount(equal)[equal]
    n_copies = int(sizes[is_divided].max(initial=1))
    common = np.unique(hashes[is_divided & (n_copies == 1)])
    min_hashes = np.full(groups.max() + 1, hashes.max())
    np.minimum.at(min_hashes, groups, hashes)
    near = firsts[hashes[firsts] != min_hashes[groups[firsts]]]
    aliases = np.stack((hashes[near], min_hashes[groups[near]]))
    return DuplicateGrouper(duplicates.columns, common, aliases, n_copies if n_copies > 1 else None)


def regroup(
    parts: Partitions[EncodedPartition], dependence: RowDependence, n_partitions: int
) -> Partitions[EncodedPartition]:
    """Take over the partitions, and return new ones in which every group is whole.

    If the order matters, each row then has the position of its group's first row, counted from 0.
    """
    if is_ordered := dependence.method != "random":
        with parts as old:
            sizes = dict(sorted(old.reduce(_size_by_position, or_).items()))
            starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
            parts = old.keep(partial(_renumber, starts))
    if dependence.find_groups is None:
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
    order, ranks = np.lexsort((*np.atleast_2d(y.T), groups)), np.empty(len(y), np.uint64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(groups[order], groups[order])
    return groups + ranks // np.uint64(size)
