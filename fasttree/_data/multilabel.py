"""Several labels for each row, and the indicator columns that trees are fitted to.

If no label has more than two classes, each has one indicator: that of its second class. Otherwise
every class of every label has one. Either way, the squared error of the indicators is proportional
to the labels' mean Gini impurity, and a leaf's means are its class probabilities.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._memory import check_memory
from .inputs.series import as_narwhals, is_pandas, list_to_array
from .inputs.sources import is_sparse
from .parsing.objects import as_builtin
from .targets import MAX_VALUES, check_discrete_target, match_classes, read_labels

Codes: TypeAlias = NDArray[np.signedinteger[Any]]  # by row and label: an index into its classes
Floats: TypeAlias = NDArray[np.float64]
Names: TypeAlias = tuple[str, ...] | None


@dataclass(frozen=True, eq=False)
class MultiLabel:
    """The classes of each of several labels, and the labels' names if ``y`` had any."""

    classes: list[NDArray[Any]]
    names: Names = None

    @classmethod
    def read(cls, y: Any, n_rows: int) -> tuple[Self, Codes]:
        """The labels of a table, and each row's classes."""
        columns, names = split_columns(y, n_rows)
        classes, codes = [], np.empty((n_rows, len(columns)), np.int32, order="F")
        for i, column in enumerate(columns):
            with naming_label(names[i] if names else i):
                own_classes, codes[:, i] = read_labels(column, n_rows)
                check_discrete_target(column, own_classes, n_rows)
            classes.append(own_classes)
        return cls(classes, names), codes

    def __len__(self) -> int:
        return len(self.classes)

    def name(self, label: int) -> Hashable:
        """A label's name, or else its position."""
        return label if self.names is None else self.names[label]

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        """By label."""
        return np.array(list(map(len, self.classes)))

    @cached_property
    def is_binary(self) -> bool:
        """Whether no label has more than two classes."""
        return bool(self.n_classes.max() <= 2)

    @cached_property
    def starts(self) -> list[int]:
        """The first indicator of each label, and then the number of indicators."""
        widths = np.ones_like(self.n_classes) if self.is_binary else self.n_classes
        return [0, *np.cumsum(widths).tolist()]

    @property
    def n_indicators(self) -> int:
        """The number of values in a tree's node."""
        return self.starts[-1]

    @property
    def gini_scale(self) -> float:
        """The labels' mean Gini impurity, over the indicators' mean variance."""
        return 2.0 if self.is_binary else self.n_indicators / len(self)

    def is_valid(self) -> bool:
        """Whether what a model file holds describes several labels."""
        names = self.names
        return (
            type(self.classes) is list
            and len(self) > 1
            and all(isinstance(c, np.ndarray) and c.ndim == 1 and len(c) for c in self.classes)
            and (names is None or (type(names) is tuple and _are_names(names, len(self))))
        )

    def has_same_classes(self, other: "MultiLabel") -> bool:
        """Whether each indicator means the same in both."""
        if self.names and other.names and self.names != other.names:
            return False
        return len(self) == len(other) and all(map(np.array_equal, self.classes, other.classes))

    def columns_of(self, y: Any, n_rows: int) -> list[Any]:
        """Each label's column of another table: by name, if both have the same names."""
        if not has_several_columns(y):
            raise ValueError(f"y has one column; the model has {len(self)} labels")
        columns, names = split_columns(y, n_rows)
        if len(columns) != len(self):
            raise ValueError(f"y has {len(columns)} columns; the model has {len(self)} labels")
        if not (self.names and names and set(names) & set(self.names)):
            return columns
        by_name = dict(zip(names, columns, strict=True))
        if absent := [name for name in self.names if name not in by_name]:
            raise ValueError(f"y lacks the label {absent[0]!r}")
        return [by_name[name] for name in self.names]

    def match(self, y: Any, n_rows: int) -> Codes:
        """Each row's classes in another table, with -1 for one that is not known."""
        codes = np.empty((n_rows, len(self)), np.int32, order="F")
        for i, column in enumerate(self.columns_of(y, n_rows)):
            with naming_label(self.name(i)):
                classes, own_codes = read_labels(column, n_rows)
                codes[:, i] = match_classes(classes, self.classes[i])[own_codes]
        return codes

    def check_known(self, is_unknown: NDArray[np.bool_], source: str, advice: str = "") -> None:
        """Refuse the first class that is flagged, by row and label."""
        if is_unknown.any():
            row, label = map(int, np.argwhere(is_unknown)[0])
            known = list(map(as_builtin, self.classes[label][:20]))
            raise ValueError(
                f"label {self.name(label)!r} of {source} has a class at row {row} that is not "
                f"among its training classes {known}{advice}"
            )

    def indicators(self, codes: Codes) -> Floats:
        """By row and indicator. An unknown class of a label that has only one counts as that."""
        subject = f"Indicators of {self.n_indicators:,} labels or classes for {len(codes):,} rows"
        check_memory(8 * len(codes) * self.n_indicators, subject, "Fit fewer labels at a time")
        if self.is_binary:
            return np.array((codes > 0) ^ self._is_always_positive, np.float64, order="C")
        values = np.zeros((len(codes), self.n_indicators))
        rows, labels = np.nonzero(codes >= 0)
        values[rows, np.take(self.starts, labels) + codes[rows, labels]] = 1
        return values

    def probabilities(self, values: Floats, complements: Floats | None = None) -> list[Floats]:
        """For each label, by row and class. ``complements`` are a more exact ``1 - values``."""
        values = values.clip(0, 1)  # a mean may be rounded past either end
        if not self.is_binary:
            return np.split(values, self.starts[1:-1], axis=1)
        pairs = np.stack([(1 - values if complements is None else complements).T, values.T], axis=2)
        return [
            pair if n_classes == 2 else np.ones((len(values), 1))
            for pair, n_classes in zip(pairs, self.n_classes, strict=True)
        ]

    def best_classes(self, values: Floats, threshold: float = 0.5) -> NDArray[np.intp]:
        """Each row's most probable class of each label; the first if there is a tie."""
        if self.is_binary:
            return np.asarray((values > threshold) & (self.n_classes == 2), np.intp)
        return np.column_stack([each.argmax(axis=1) for each in self.probabilities(values)])

    def decode(self, codes: Codes) -> NDArray[Any]:
        """The classes themselves, as objects if the labels are of different kinds."""
        classes, starts = self._all_classes
        return classes.take(codes + starts)

    @cached_property
    def _all_classes(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        is_mixed = len({classes.dtype.kind for classes in self.classes}) > 1
        joined = np.concatenate(self.classes, dtype=object if is_mixed else None)
        return joined, np.cumsum(self.n_classes) - self.n_classes

    @cached_property
    def _is_always_positive(self) -> NDArray[np.bool_]:
        """Which labels have only one class, which is 1 or is another label's second class."""
        positive = {1, *(classes[1] for classes in self.classes if len(classes) == 2)}
        return np.array([len(classes) == 1 and classes[0] in positive for classes in self.classes])


def has_several_columns(y: Any) -> bool:
    """Whether ``y`` is a table of two columns or more. In a list, a tuple is one class."""
    if isinstance(y, list | tuple):
        is_table = bool(y) and isinstance(y[0], list | np.ndarray)
        return is_table and len(y[0] if isinstance(y[0], list) else y[0].ravel()) > 1
    shape = np.asarray(y).shape if hasattr(y, "__array__") and not hasattr(y, "shape") else None
    shape = shape or getattr(y, "shape", ())
    return len(shape) == 2 and shape[1] > 1


def split_columns(y: Any, n_rows: int) -> tuple[list[Any], Names]:
    """The columns of a table, each in its own type, and their names if those are distinct text."""
    if isinstance(y, list | tuple):
        y = list_to_array(y, 2)
    elif not (is_sparse(y) or is_pandas(y, "DataFrame")):
        y = np.asarray(y) if (wrapped := as_narwhals(y)) is None else wrapped
    if len(y.shape) != 2 or y.shape[0] != n_rows:
        raise ValueError(f"y has shape {y.shape}, but X has {n_rows} rows")
    if y.shape[1] > MAX_VALUES:
        raise ValueError(f"y has {y.shape[1]:,} columns; the limit is {MAX_VALUES:,}")
    if is_sparse(y):
        subject = f"A dense copy of y, of {n_rows:,} rows and {y.shape[1]:,} labels,"
        check_memory(8 * n_rows * y.shape[1], subject, "Fit fewer labels at a time")
        y = y.toarray(order="F")
    if isinstance(y, np.ndarray):
        return list(y.T), None
    names = tuple(y.columns)
    if is_pandas(y, "DataFrame"):
        columns = [column for _, column in y.items()]
    else:
        columns = [column.to_native() for column in y.iter_columns()]
    return columns, tuple(map(str, names)) if _are_names(names, len(names)) else None


@contextmanager
def naming_label(name: Hashable) -> Iterator[None]:
    """Say which label an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"label {name!r}: {error}") from None


def _are_names(names: Sequence[Any], n_labels: int) -> bool:
    are_text = all(isinstance(name, str) for name in names)
    return are_text and len(set(names)) == len(names) == n_labels
