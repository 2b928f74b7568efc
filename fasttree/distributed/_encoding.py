"""Turn each partition into the bins and numbers that its worker keeps."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.base.thread_pool import ThreadPool
from .._core.boosting.find_bins import find_bins, find_coverage
from .._core.data.bin_mapper import BinMapper
from .._core.data.matrix import Matrix
from .._core.data.sample_coverage import find_first_uncovered
from .._data.columns import ConvertedColumn
from .._data.inputs.sources import open_table
from .._data.targets import read_regression_target
from .._data.weights import compute_class_weight
from .._tree.ordinal import columns_with_ranks
from ._engines import DistributedFrame, Partitions
from ._schema_inference import FrameSummary, concat_frames

# From a partition, its used columns and its rows' keys, to a key for each row's group.
FindGroups: TypeAlias = Callable[[Any, Matrix, NDArray[np.uint64]], NDArray[np.uint64]]
# Values per column. A wide frame keeps fewer, since a worker holds several partitions' at once.
_MIN_KEPT, _MAX_KEPT, _KEPT_CELLS = 256, 4096, 1 << 18

# By column: a NumPy or pandas array. A series for each would cost more than the search does.
_Values: TypeAlias = dict[Hashable, Any]


@dataclass
class RowPartition:
    """A partition's rows of positive weight. Dask spills it by its size."""

    y: NDArray[np.float64]  # values, or class indices; of several outputs, by row and output
    weights: NDArray[np.float64]
    keys: NDArray[np.uint64]

    def __sizeof__(self) -> int:
        return sum(getattr(getattr(self, field.name), "nbytes", 0) for field in fields(self))


@dataclass
class EncodedPartition(RowPartition):
    """A binned partition, which every kind of model starts from."""

    bins: NDArray[np.uint8]  # by used column and row
    categories: NDArray[np.int32]  # by categorical column and row; -1 is missing
    positions: NDArray[np.int64]  # ascending through the frame
    groups: NDArray[np.uint64] | None  # a key of each row's group; None if each row is one
    offsets: NDArray[np.float64] | None = None  # by score and row

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join partitions."""
        y, *others = zip(*(vars(part).values() for part in parts), strict=True)
        arrays: list[Any] = [None if a[0] is None else np.concatenate(a, -1) for a in others]
        return cls(np.concatenate(y), *arrays)

    @property
    def group_keys(self) -> NDArray[np.uint64]:
        """The key of each row's group."""
        return self.keys if self.groups is None else self.groups

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Select rows."""
        y, *others = vars(self).values()
        arrays: list[Any] = [None if a is None else a.take(rows, -1) for a in others]
        return type(self)(y.take(rows, 0), *arrays)


class PartitionEncoder:
    """Encodes partitions, with bin edges from the frame's sample and the values that it missed."""

    def __init__(
        self, frame: DistributedFrame, summary: FrameSummary, class_weight: Any, max_bins: int
    ) -> None:
        self._roles, self._schema = summary.roles, summary.schema
        self._classes, self._factors = summary.classes, np.ones(len(summary.class_counts))
        if summary.classes is not None and class_weight is not None:
            self._factors = compute_class_weight(
                class_weight, summary.classes, summary.class_counts
            )
        matrix, self.in_sample = self._read(summary.sample)
        rows = np.flatnonzero(self.in_sample).astype(np.uint32)
        if not len(rows):
            raise ValueError("sample_weight or class_weight leaves every row with a weight of zero")
        sample, eligible = summary.sample, None
        if summary.n_rows > len(sample):
            coverage = find_coverage(matrix, rows, max_bins, ThreadPool(1))
            sample = self._add_rare_values(frame, sample, coverage)
            matrix = Matrix.from_columns(len(sample), self.convert(sample))
            n_added = len(sample) - len(summary.sample)
            self.in_sample = np.pad(self.in_sample, (0, n_added), constant_values=True)
            eligible = self.in_sample.view(np.uint8)
        self.sample = sample
        self.bin_mapper: BinMapper = find_bins(matrix, rows, max_bins, ThreadPool(1), eligible)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sample": None, "in_sample": None}  # the workers need neither

    def _read(self, frame: Any) -> tuple[Matrix, NDArray[np.bool_]]:
        weights = self.targets_and_weights(frame)[1]
        return Matrix.from_columns(len(frame), self.convert(frame)), weights > 0

    def _add_rare_values(self, frame: DistributedFrame, sample: Any, coverage: BinMapper) -> Any:
        """Find the rare and extreme values that the sample missed, so that they get bins too.

        Returns the sample, followed by copies of its first row that hold those values.
        """
        limit = min(max(_KEPT_CELLS // len(self._schema.used_columns), _MIN_KEPT), _MAX_KEPT)
        find = partial(self._find_rare_values, coverage, limit)
        found = frame.partitions(self._roles.names).reduce(find, partial(_merge_values, limit))
        if not found:
            return sample
        n_rows = max(map(len, found.values()))
        added = sample.take([0] * n_rows).reset_index(drop=True)
        for name, values in found.items():
            added[name] = _as_series(_concat_arrays(values, _as_array(added[name]))[:n_rows]).array
        return concat_frames([sample, added])

    def _find_rare_values(self, coverage: BinMapper, limit: int, frame: Any) -> _Values | None:
        if not len(frame):
            return None
        names = [self._roles.features[i] for i in self._schema.used_columns]
        matrix, eligible = self._read(frame)
        found = find_first_uncovered(matrix, coverage, eligible.view(np.uint8), limit)
        return {
            name: _as_array(frame[name]).take(rows)
            for name, rows in zip(names, found, strict=True)
            if len(rows)
        }

    def convert(self, frame: Any) -> list[ConvertedColumn]:
        """Convert the used columns."""
        columns = self._schema.convert(open_table(frame), range(len(self._roles.features)))
        return columns_with_ranks([columns[i] for i in self._schema.used_columns], self._schema)

    def __call__(
        self, frame: Any, find_groups: FindGroups | None = None
    ) -> EncodedPartition | None:
        if not len(frame):
            return None
        y, weights = self.targets_and_weights(frame)
        columns = self.convert(frame)
        matrix, keys = Matrix.from_columns(len(frame), columns), self._roles.keys(frame)
        codes = [values for values, _, categorical in columns if categorical]
        categories = np.array(codes, np.int32).reshape(-1, len(frame))
        part = EncodedPartition(
            y.copy(),  # a view would keep the whole frame
            weights,
            keys,
            self.bin_mapper.transform(matrix),
            categories,
            frame.index.to_numpy(np.int64),
            None if find_groups is None else find_groups(frame, matrix, keys),
            self._roles.offsets(frame),
        )
        if weights.all():
            return part
        return part.take(np.flatnonzero(weights)) if weights.any() else None

    def targets_and_weights(self, frame: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weights include the class weights."""
        weights = self._roles.weights(frame).copy()
        if self._classes is None:
            return self._roles.values(frame), weights
        labels = self._roles.class_indices(self._classes, frame)
        return labels.astype(float), weights * self._factors[labels]


class TargetTotals(NamedTuple):
    """Statistics of the rows of positive weight."""

    n_rows: int
    weight: float
    center: NDArray[np.float64]  # the class fractions, or each output's mean
    min_y: float
    max_y: float
    min_weight: float
    max_weight: float


def compute_totals(
    parts: Partitions[Any], n_classes: int, check_y: Callable[[Any], None] | None = None
) -> TargetTotals:
    """Regression has 0 classes. ``check_y`` is called on each partition's targets."""
    totals = parts.reduce(partial(_partition_totals, n_classes, check_y), _merge_totals)
    if not totals.weight < 1e308:
        raise ValueError("sample_weight or class_weight is infinite, or too large to add up")
    read_regression_target([totals.min_y, totals.max_y], 2)  # refuses too small a range
    return totals


@np.errstate(over="ignore", invalid="ignore")
def _partition_totals(n_classes: int, check_y: Any, part: RowPartition) -> TargetTotals:
    if check_y is not None:
        check_y(part.y)
    y, weight = part.y, float(part.weights.sum())
    center: Any = np.ravel(y[0] + np.sum((y - y[0]).T * (part.weights / weight), axis=-1))
    if n_classes:
        center = np.bincount(y.astype(np.intp), part.weights, n_classes) / weight
    return TargetTotals(
        len(y), weight, center, y.min(), y.max(), part.weights.min(), part.weights.max()
    )


@np.errstate(invalid="ignore")
def _merge_totals(one: TargetTotals, other: TargetTotals) -> TargetTotals:
    weight = one.weight + other.weight
    lighter, heavier = sorted((one, other), key=lambda totals: totals.weight)
    return TargetTotals(
        one.n_rows + other.n_rows,
        weight,
        heavier.center + (lighter.center - heavier.center) * (lighter.weight / weight),
        min(one.min_y, other.min_y),
        max(one.max_y, other.max_y),
        min(one.min_weight, other.min_weight),
        max(one.max_weight, other.max_weight),
    )


def add(one: Any, other: Any) -> Any:
    """Add arrays, or tuples of them."""
    return tuple(map(add, one, other)) if isinstance(one, tuple) else one + other


def _merge_values(limit: int, one: _Values, other: _Values) -> _Values:
    both = one.keys() & other.keys()
    return one | other | {n: _concat_arrays(one[n], other[n])[:limit].copy() for n in both}


def _concat_arrays(one: Any, other: Any) -> Any:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and one.dtype == other.dtype:
        return np.concatenate((one, other))
    return _as_array(concat_frames([_as_series(each).to_frame() for each in (one, other)])[0])


def _as_array(series: Any) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _as_series(array: Any) -> Any:
    import pandas as pd

    return pd.Series(array, dtype=array.dtype)
