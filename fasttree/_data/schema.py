"""A schema is what a model remembers of its training table, in order to read later ones."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.factorize import read_record
from .._core.data.matrix import Matrix
from .._errors import IgnoredColumnsWarning, warn
from .columns import ColumnError, ConvertedColumn
from .empty_columns import without_empty_columns
from .features.feature_types import (
    NUMBER,
    Feature,
    NumberFeature,
    UnusedFeature,
    all_missing,
    infer_feature,
)
from .features.missing_markers import mask_markers, numeric_markers
from .features.unseen_categories import FindUsed, warn_of_unseen
from .inputs.series import is_pandas
from .inputs.sources import (
    TableSource,
    as_record,
    check_size,
    check_unique_names,
    is_row,
    is_sparse,
    open_table,
    read_sparse,
)

if TYPE_CHECKING:
    from .features.target_encoding import DerivedFeatures


@dataclass(frozen=True)
class Schema:
    """The names, if the table had any, and the feature of each column."""

    names: tuple[Hashable, ...] | None
    features: tuple[Feature, ...]
    derived: "DerivedFeatures | None" = field(
        default=None, compare=False
    )  # columns after the table's
    missing_markers: tuple[str, ...] = field(default=(), compare=False)  # the command's `--missing`
    # If most columns of a wide sparse table stored nothing: the others, which alone are used.
    nonempty_columns: tuple[int, ...] | None = field(default=None, compare=False)

    def name(self, index: int) -> Hashable:
        """A column's name, or its position if it has none."""
        return index if self.names is None else self.names[index]

    @cached_property
    def used_columns(self) -> list[int]:
        """The columns that a model can learn from."""
        if self.nonempty_columns is not None:
            return list(self.nonempty_columns)
        if self.is_all_numeric:
            return list(range(len(self.features)))
        return [i for i, feature in enumerate(self.features) if type(feature) is not UnusedFeature]

    @property
    def ignored(self) -> list[Hashable]:
        """The names of the columns that were left out because their values seldom repeat."""
        if self.is_all_numeric:
            return []
        return [self.name(i) for i, f in enumerate(self.features) if f == UnusedFeature(True)]

    def count_categories(self) -> NDArray[np.int32]:
        """The number of categories in each used column; 0 in one of numbers or times."""
        if self.is_all_numeric:
            return np.zeros(len(self.used_columns), np.int32)
        sizes = [len(getattr(self.features[i], "categories", ())) for i in self.used_columns]
        return np.array(sizes, np.int32)

    @property
    def n_columns(self) -> int:
        """Those of the table, and any derived ones."""
        return len(self.features) + (self.derived.n_columns if self.derived else 0)

    @property
    def training_columns(self) -> list[int]:
        """The used columns, and then the derived ones."""
        return [*self.used_columns, *range(len(self.features), self.n_columns)]

    def from_used_indices(self, among_used: NDArray[np.int32]) -> NDArray[np.int32]:
        """From places among the used columns to places among them all; -1 stays."""
        return np.array([*self.used_columns, -1], np.int32)[among_used]

    def attribute_to_sources(self, amounts: NDArray[np.float64]) -> NDArray[np.float64]:
        """By column of the table, with each derived one's amount shared among its sources."""
        own, rest = np.split(amounts, [len(self.features)])
        if self.derived is None:
            return own
        is_source = self.derived.sources >= 0
        shares = rest.reshape(len(is_source), -1).sum(axis=1) / is_source.sum(axis=1)
        spread = np.repeat(shares, is_source.sum(axis=1))
        return own + np.bincount(self.derived.sources[is_source], spread, len(own))

    def read(
        self, X: Any, reader: str, ordered: bool = True, find_used: FindUsed | None = None
    ) -> Matrix:
        """Read rows to predict, as ``n_columns`` columns. ``reader`` is named in errors.

        Sparse rows are sorted by column, unless they need not be ``ordered``.
        With ``find_used``, it warns of a used column whose categories are all unseen.
        """
        matrix = self._read(X, reader, ordered, find_used)
        return matrix if self.derived is None else self.derived.extend(matrix)

    def _read(self, X: Any, reader: str, ordered: bool, find_used: FindUsed | None) -> Matrix:
        if type(X) is dict and self.names is not None and not self.missing_markers:
            row = read_record(X, self.names, self._cell_readers)
            if row is not None:
                return Matrix.from_array(row)
        elif self._plain_numbers and (matrix := Matrix.from_plain_array(X, len(self.features))):
            return matrix
        elif is_sparse(X):
            matrix = read_sparse(X, "csr", ordered)
            self._check_width(matrix.n_columns, reader)
            if not self.is_all_numeric:
                raise ValueError("X is sparse, but the model has columns that are not numbers")
            if numbers := numeric_markers(self.missing_markers, NUMBER):
                raise ValueError(f"X is sparse, but the model takes {numbers[0]:g} for a gap")
            return matrix

        if self.names is not None and is_pandas(X, "Series") and is_row(X, self.names):
            record = as_record(X)
            row = (
                None
                if self.missing_markers
                else read_record(record, self.names, self._cell_readers)
            )
            if row is not None:
                return Matrix.from_array(row)
            X = [record]
        elif isinstance(X, Mapping) and self.names is not None:
            needed = [self.names[i] for i in self.used_columns]
            if all(name in X for name in needed):  # other keys may hold anything
                X = {name: X[name] for name in needed}
        source = open_table(X, keep=self.names or ())
        places = self.find_columns(source, reader)
        if source.numbers is not None and self._plain_numbers and isinstance(places, range):
            return Matrix.from_array(source.numbers)
        columns = self.convert(source, places)
        if find_used is not None:
            warn_of_unseen(self, source, places, columns, find_used)
        return Matrix.from_columns(source.n_rows, columns)

    def convert(self, source: TableSource, places: Sequence[int]) -> list[ConvertedColumn]:
        """Each feature's column for the core, from its place in the source."""
        columns = [all_missing(source.n_rows)] * len(self.features)
        # Trees that a warm start has kept may test columns that were empty in the latest table.
        for i in self.used_columns if self.nonempty_columns is None else range(len(columns)):
            try:
                column = source.column(places[i])
                if self.missing_markers:
                    column = mask_markers(column, self.missing_markers, self.features[i])
                columns[i] = self.features[i].convert(column)  # type: ignore[union-attr]
            except ColumnError as error:
                if not source.is_probe:  # whose zero is missing where no number belongs
                    raise ValueError(f"column {self.name(i)!r} {error}") from None
        return columns

    @cached_property
    def is_all_numeric(self) -> bool:
        return set(map(type, self.features)) == {NumberFeature}

    @cached_property
    def _plain_numbers(self) -> bool:
        return self.is_all_numeric and not self.missing_markers

    @cached_property
    def _cell_readers(self) -> tuple[object, ...]:
        return tuple(feature.cell_reader for feature in self.features)

    def find_columns(self, source: TableSource, reader: str) -> Sequence[int]:
        """Where each feature is: by name if both tables have names, otherwise by position."""
        if self.names is None or source.names is None:
            self._check_width(source.n_columns, reader)
        if self.names is None or source.names is None or tuple(source.names) == self.names:
            return range(source.n_columns)
        places = dict(zip(source.names, range(source.n_columns), strict=True))
        needed = [self.names[i] for i in self.used_columns]
        if absent := [name for name in needed if name not in places]:
            raise ValueError(_describe_absent(absent, places.keys() - set(self.names)))
        if len(places) < source.n_columns:
            check_unique_names(filter(set(needed).__contains__, source.names))
        return [places.get(name, -1) for name in self.names]

    def _check_width(self, n_columns: int, reader: str) -> None:
        if n_columns != len(self.features):
            raise ValueError(
                f"X has {n_columns} features, but {reader} is expecting "
                f"{len(self.features)} features as input"
            )


def infer_schema(X: Any, categorical_features: Any = None) -> tuple[Schema, Matrix]:
    """Read a training table. The matrix holds the columns in ``Schema.used_columns``."""
    if is_sparse(X):
        matrix = read_sparse(X, "csc")
        _require_cells(matrix.n_rows, matrix.n_columns)
        if select_columns(categorical_features, None, matrix.n_columns):
            raise ValueError("categorical_features cannot be used with sparse input")
        n_columns, (nonempty_columns, matrix) = matrix.n_columns, without_empty_columns(matrix)
        return Schema(None, (NUMBER,) * n_columns, nonempty_columns=nonempty_columns), matrix

    source = open_table(X)
    _require_cells(source.n_rows, source.n_columns)
    names = None if source.names is None else tuple(source.names)
    check_unique_names(names or ())
    declared = select_columns(categorical_features, names, source.n_columns)
    if source.numbers is not None and not declared:
        return Schema(names, (NUMBER,) * source.n_columns), Matrix.from_array(source.numbers)

    features, columns = infer_features(source, declared)
    schema = Schema(names, tuple(features))
    check_unused_columns(schema)
    return schema, Matrix.from_columns(source.n_rows, columns)


def infer_features(
    source: TableSource, declared: set[int]
) -> tuple[list[Feature], list[ConvertedColumn]]:
    """Each column's, and the columns that are of use."""
    features, columns = [], []
    for i in range(source.n_columns):
        try:
            feature, column = infer_feature(source.column(i), i in declared)
        except ColumnError as error:
            name = i if source.names is None else source.names[i]
            raise ValueError(f"column {name!r} {error}") from None
        features.append(feature)
        columns += [] if column is None else [column]
    return features, columns


def select_columns(selection: Any, names: tuple[Hashable, ...] | None, n_columns: int) -> set[int]:
    """The columns that ``categorical_features`` picks: by name, by position or with a mask."""
    if selection is None or (isinstance(selection, str) and selection == "from_dtype"):
        return set()
    if isinstance(selection, str | Mapping) or not isinstance(selection, Iterable):
        raise ValueError(
            "categorical_features must be None, 'from_dtype', or a list of names, positions or "
            f"booleans; got {selection!r}"
        )
    items = [item.item() if isinstance(item, np.generic) else item for item in selection]
    if items and all(isinstance(item, bool) for item in items):
        if len(items) != n_columns:
            raise ValueError(f"categorical_features has {len(items)} flags for {n_columns} columns")
        return set(np.flatnonzero(items).tolist())
    places = dict(zip(names or (), range(n_columns), strict=False))
    positions = [
        item if type(item) is int else places.get(item, -1) if isinstance(item, Hashable) else -1
        for item in items
    ]
    for item, position in zip(items, positions, strict=True):
        if not 0 <= position < n_columns:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X")
    return set(positions)


def _require_cells(n_rows: int, n_columns: int) -> None:
    check_size(n_rows, n_columns)
    if not n_rows or not n_columns:
        raise ValueError(
            f"X has 0 {'feature' if n_rows else 'sample'}(s) (shape=({n_rows}, {n_columns})) "
            "while a minimum of 1 is required."
        )


def check_unused_columns(schema: Schema) -> None:
    """Warn of columns that were left out, and refuse a table that has no others."""
    advice = (
        "To use one as categories, give it a categorical dtype or name it in categorical_features"
    )
    ignored = ", ".join(map(repr, schema.ignored))
    if not schema.used_columns:
        cause = f"the values of {ignored} seldom repeat. {advice}" if ignored else "all are empty"
        raise ValueError(f"X has no column to learn from: {cause}")
    if ignored:
        warn(
            f"Left out text columns whose values seldom repeat: {ignored}. {advice}.",
            IgnoredColumnsWarning,
        )


def _describe_absent(absent: list[Hashable], spare: set[Hashable]) -> str:
    from difflib import get_close_matches

    listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
    candidates = {str(name).casefold(): name for name in spare}
    close = get_close_matches(str(absent[0]).casefold(), candidates, n=1)
    hint = f". Is {candidates[close[0]]!r} meant to be {absent[0]!r}?" if close else ""
    return f"X lacks columns that the model was fitted with: {listed}{hint}"
