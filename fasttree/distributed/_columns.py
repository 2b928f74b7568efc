"""Read one partition's targets and weights, and give each row a key."""

import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.row_values import mix_into_keys
from .._data.columns import Column, ColumnError, FactorColumn, find_missing
from .._data.inputs.series import read_series
from .._data.offsets import read_offsets
from .._data.parsing.objects import as_builtin, as_categories
from .._data.targets import match_classes, read_labels, read_partition_target
from .._data.weights import read_partition_weights

_MISSING_GROUP = -1  # which no number hashes to


@dataclass(frozen=True)
class ColumnRoles:
    """The names of a frame's features, targets, weights and groups."""

    features: list[Hashable]
    targets: list[Hashable]  # several only in regression
    weight: Hashable | None
    classifies: bool
    groups: Hashable | None = None
    offset: tuple[str, ...] = ()  # among the features, one for each score

    @property
    def names(self) -> list[Hashable]:
        """All the columns that a fit reads."""
        optional = [name for name in (self.weight, self.groups) if name is not None]
        return list(dict.fromkeys([*self.features, *self.targets, *optional]))

    @property
    def target(self) -> Hashable:
        """The name of the only target."""
        (name,) = self.targets
        return name

    def labels(self, frame: Any) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """The partition's own classes, and each row's index in them."""
        with errors_name_column(self.target):
            return read_labels(frame[self.target], len(frame))

    def class_indices(self, classes: NDArray[Any], frame: Any) -> NDArray[Any]:
        """Each row's label, as an index in the whole frame's classes."""
        own, labels = self.labels(frame)
        with errors_name_column(self.target):
            indices = match_classes(own, classes)
            if indices.min() < 0:
                raise ValueError(
                    f"{as_builtin(own[indices.argmin()])!r} was not there when first read"
                )
        return indices.take(labels)

    def values(self, frame: Any) -> NDArray[np.float64]:
        """A regressor's targets: by row, and by output only if there are several."""
        columns = []
        for name in self.targets:
            with errors_name_column(name):
                columns.append(read_partition_target(frame[name], len(frame)))
        return np.hstack(columns) if len(columns) > 1 else columns[0][:, 0]

    def weights(self, frame: Any) -> NDArray[np.float64]:
        """The rows' weights, which may all be zero."""
        if self.weight is None:
            return np.ones(len(frame))
        with errors_name_column(self.weight):
            return read_partition_weights(frame[self.weight], len(frame))

    def offsets(self, frame: Any) -> NDArray[np.float64] | None:
        """The rows' offsets, by score and row."""
        if not self.offset:
            return None
        label = f"the offset column {', '.join(map(repr, self.offset))}"
        return read_offsets(self.offset, frame, len(frame), len(self.offset), label).T.copy()

    def group_keys(self, frame: Any) -> NDArray[np.uint64]:
        """A hash of each row's group, whatever the partition's dtype. Missing is one group."""
        with errors_name_column(self.groups):
            column = as_categories(read_series(frame[self.groups]))
        words = np.array([*map(_hash_level, column.levels), _MISSING_GROUP], np.int64)
        return words.view(np.uint64).take(column.codes)

    def keys(self, frame: Any) -> NDArray[np.uint64]:
        """A hash of each row's features, which stands in for its row number.

        Equal rows get different keys, or a sample would take all of them or none. The target is
        left out, or the rows that share a fold with one would reveal its target.
        """
        keys = np.zeros(len(frame), np.uint64)
        for name in self.features:
            with errors_name_column(name):
                mix_into_keys(keys, _value_bits(read_series(frame[name])))
        in_order = np.sort(keys)
        repeats = np.append(False, in_order[1:] == in_order[:-1])
        if repeats.any():
            is_repeated = repeats | np.append(repeats[1:], False)
            offsets = np.empty_like(keys)
            offsets[np.argsort(keys, kind="stable")] = is_repeated * (
                np.arange(len(keys), dtype=np.uint64) + keys.sum()  # which differs by partition
            )
            keys ^= offsets
        return keys


@contextmanager
def errors_name_column(column: Hashable) -> Iterator[None]:
    """Put the column's name before the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        joint = " " if isinstance(error, ColumnError) else ": "
        raise ValueError(f"column {column!r}{joint}{error}") from None


def _hash_level(level: str | float) -> int:
    """Python hashes equal numbers alike in every process and type, but not strings."""
    return zlib.crc32(ascii(level).encode()) << 31 if isinstance(level, str) else hash(level)


def _value_bits(column: Column) -> NDArray[np.uint64]:
    if isinstance(column, FactorColumn):
        texts = map(str.encode, map(ascii, column.levels))
        words: NDArray[np.uint64] = np.array([*map(zlib.crc32, texts), 0], np.uint64)[column.codes]
        return words
    numbers = column.values.astype(np.float64)
    numbers[find_missing(column)] = np.nan
    return numbers.view(np.uint64)
