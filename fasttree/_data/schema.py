"""The schema: what a model keeps about its training table, in order to read later tables."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.data.factorize import read_record
from .._core.data.matrix import Matrix
from .._errors import IgnoredColumnsWarning, find_closest, warn
from .columns import Column, ColumnError, ConvertedColumn, prefix_errors
from .features.categories import CategoryFeature
from .features.feature_types import (
    NUMBER,
    Feature,
    NumberFeature,
    OffsetFeature,
    TimeFeature,
    UnusedFeature,
    all_missing,
    infer_feature,
)
from .features.missing_markers import mask_markers, numeric_markers
from .features.unseen_categories import FindUsed, warn_unseen_categories
from .inputs.series import is_pandas
from .inputs.sources import (
    TableSource,
    append_to_sparse,
    as_record,
    check_size,
    check_unique_names,
    is_row,
    is_sparse,
    open_table,
    read_sparse,
)

if TYPE_CHECKING:
    from .features.generated import GeneratedFeatures
    from .features.target_encoding import DerivedFeatures

# Up to this many cost little and are kept, so that a fit samples the same features as on dense X.
MAX_EMPTY_COLUMNS = 1 << 14


class Sources(NamedTuple):
    """Derived feature i is computed from the table's ``columns[starts[i]:starts[i + 1]]``."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    shares: NDArray[np.float64]  # of the credit for the feature; they add up to 1

    def to_lists(self) -> list[list[int]]:
        """The distinct columns of each feature."""
        parts = np.split(self.columns, self.starts[1:])[:-1]
        return [sorted(set(part.tolist())) for part in parts]


@dataclass(frozen=True)
class Schema:
    """The column names, if the table had any, and the feature of each column.

    Trees may also split on derived features, which are numbered after the table's columns: first
    the ``generated`` ones, and then the target encodings in ``derived``.
    """

    names: tuple[Hashable, ...] | None
    features: tuple[Feature, ...]
    derived: "DerivedFeatures | None" = field(default=None, compare=False)
    missing_markers: tuple[str, ...] = field(default=(), compare=False)  # the command's `--missing`
    # Set if most columns of a wide sparse table were empty. Only these are then used.
    nonempty_columns: tuple[int, ...] | None = field(default=None, compare=False)
    needs_offset: bool = False  # the fit had an offset that was not a column of its table
    generated: "GeneratedFeatures | None" = field(default=None, compare=False)  # never empty

    def name(self, index: int) -> Hashable:
        """A column's name, or its position if it has none."""
        return index if self.names is None else self.names[index]

    def own_name(self, name: Hashable) -> Hashable:
        """How ``names`` would spell the name of a table's column."""
        return name

    @cached_property
    def used_columns(self) -> list[int]:
        """The indices of the columns that a model can be trained on."""
        if self.nonempty_columns is not None:
            return list(self.nonempty_columns)
        if self.is_all_numeric:
            return list(range(len(self.features)))
        skipped = UnusedFeature, OffsetFeature
        return [i for i, feature in enumerate(self.features) if type(feature) not in skipped]

    @cached_property
    def offset_columns(self) -> list[int]:
        """The indices of the columns that are added to the raw scores, by score."""
        if self.is_all_numeric:
            return []
        found = {i: f.score for i, f in enumerate(self.features) if isinstance(f, OffsetFeature)}
        return sorted(found, key=found.__getitem__)

    @cached_property
    def input_columns(self) -> list[int]:
        """The indices of the columns that a table to predict must have."""
        return self.used_columns + self.offset_columns

    @cached_property
    def has_offset(self) -> bool:
        """Whether the fit had an offset, of either kind."""
        return self.needs_offset or bool(self.offset_columns)

    @cached_property
    def without_offset_columns(self) -> "Schema":
        """The schema for a table whose offset is given separately."""
        if not self.offset_columns:
            return self
        unused = UnusedFeature(ignored=False)
        features = (unused if isinstance(f, OffsetFeature) else f for f in self.features)
        return replace(self, features=tuple(features))

    @property
    def ignored(self) -> list[Hashable]:
        """The names of the columns that were left out because their values seldom repeat."""
        if self.is_all_numeric:
            return []
        return [self.name(i) for i, f in enumerate(self.features) if f == UnusedFeature(True)]

    @cached_property
    def categorical(self) -> dict[int, CategoryFeature]:
        """The categorical features, by column index."""
        if self.is_all_numeric:  # there can be millions of columns
            return {}
        return {i: f for i, f in enumerate(self.features) if isinstance(f, CategoryFeature)}

    def count_categories(self) -> NDArray[np.int32]:
        """The number of categories in each used column; 0 for numbers or times."""
        if self.is_all_numeric:
            return np.zeros(len(self.used_columns), np.int32)
        sizes = [len(getattr(self.features[i], "categories", ())) for i in self.used_columns]
        return np.array(sizes, np.int32)

    @property
    def n_columns(self) -> int:
        """The number of the table's columns plus the derived features."""
        return self.generated_columns.stop + (self.derived.n_columns if self.derived else 0)

    @property
    def generated_columns(self) -> range:
        """The indices of the generated features. Those of the target encodings follow them."""
        return range(len(self.features), len(self.features) + len(self.generated or ()))

    @cached_property
    def derived_sources(self) -> Sources:
        """What every derived feature is computed from."""
        parts = [Sources(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0))]
        if (generated := self.generated) is not None:
            parts[0] = Sources(generated.starts, generated.columns, generated.shares)
        if self.derived is not None:
            pairs = self.derived.sources.repeat(self.derived.values.shape[1], axis=0)
            sizes = (pairs >= 0).sum(axis=1, dtype=np.int64)
            ends = parts[0].starts[-1] + np.cumsum(sizes)
            parts.append(Sources(ends, pairs[pairs >= 0], np.repeat(1 / sizes, sizes)))
        return Sources(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def training_columns(self) -> list[int]:
        """The used columns, followed by the derived features."""
        return [*self.used_columns, *range(len(self.features), self.n_columns)]

    def from_used_indices(self, used_indices: NDArray[np.int32]) -> NDArray[np.int32]:
        """Map indices among the used columns to indices among all columns; -1 stays."""
        return np.array([*self.used_columns, -1], np.int32)[used_indices]

    def attribute_to_sources(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Per-feature values by input column: a derived feature's is split among its sources."""
        own, rest = np.split(values, [len(self.features)])
        if not len(rest):
            return own
        starts, columns, shares = self.derived_sources
        return own + np.bincount(columns, np.repeat(rest, np.diff(starts)) * shares, len(own))

    def find_needed_columns(self, is_used: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Flag the table's columns that the flagged features are, or are computed from."""
        own, rest = np.split(is_used.copy(), [len(self.features)])
        starts, columns, _ = self.derived_sources
        own[columns[np.repeat(rest, np.diff(starts))]] = True
        return own

    def with_unused_columns(self, matrix: Matrix) -> Matrix:
        """A dense matrix that starts with the used columns, as one of all the table's columns."""
        positions = np.full(len(self.features), matrix.n_columns)
        positions[self.used_columns] = np.arange(len(self.used_columns))
        missing = Matrix.from_columns(matrix.n_rows, [all_missing(matrix.n_rows)])
        return matrix.hstack(missing).select_columns(positions.tolist())

    def read(
        self, X: Any, model_name: str, ordered: bool = True, find_used: FindUsed | None = None
    ) -> Matrix:
        """Read rows to predict, as ``n_columns`` columns. ``model_name`` is for error messages.

        The values of a sparse row are sorted by column unless ``ordered`` is false.
        With ``find_used``, it warns about a used column whose categories are all unseen.
        """
        matrix = self._read(X, model_name, ordered, find_used)
        if self.generated is not None:
            values = self._generated_from_read.evaluate(matrix)
            if matrix.sparse:
                return append_to_sparse(X, values)
            if self._time_sources:
                matrix = matrix.select_columns(list(range(len(self.features))))
            matrix = matrix.hstack(Matrix.from_array(values))
        return matrix if self.derived is None else self.derived.extend(matrix)

    def _read(self, X: Any, model_name: str, ordered: bool, find_used: FindUsed | None) -> Matrix:
        """The table's columns, followed by the `_time_sources` rounded down."""
        if type(X) is dict and self.names is not None and not self.missing_markers:
            row = read_record(X, self._cell_keys, self._cell_readers)
            if row is not None:
                return Matrix.from_array(row)
        elif self._is_plain_numeric and (matrix := Matrix.from_plain_array(X, len(self.features))):
            return matrix
        elif is_sparse(X):
            matrix = read_sparse(X, "csr", ordered)
            self._check_width(matrix.n_columns, model_name)
            if not self.is_all_numeric:
                raise ValueError("X is sparse, but the model has columns that are not numbers")
            if numbers := numeric_markers(self.missing_markers, NUMBER):
                raise ValueError(f"X is sparse, but the model treats {numbers[0]:g} as missing")
            return matrix

        if self.names is not None and is_pandas(X, "Series") and is_row(X, self.names):
            record = as_record(X)
            row = read_record(record, self._cell_keys, self._cell_readers)
            if row is not None and not self.missing_markers:
                return Matrix.from_array(row)
            X = [record]
        elif isinstance(X, Mapping) and self.names is not None:
            needed = [self.names[i] for i in self.input_columns]
            if all(name in X for name in needed):  # other keys may hold anything
                X = {name: X[name] for name in needed}
        source = open_table(X, keep=self.names or ())
        indices = self.find_columns(source, model_name)
        if source.numbers is not None and self._is_plain_numeric and isinstance(indices, range):
            return Matrix.from_array(source.numbers)
        columns = self.convert(source, indices)
        if find_used is not None:
            warn_unseen_categories(self, source, indices, columns, find_used)
        for i, feature in self._time_sources.items():
            columns.append(self._convert(source, indices, i, partial(feature.convert, down=True)))
        return Matrix.from_columns(source.n_rows, columns)

    def convert(self, source: TableSource, indices: Sequence[int]) -> list[ConvertedColumn]:
        """Each feature's column for the core, read from its index in the source."""
        columns = [all_missing(source.n_rows)] * len(self.features)
        # Trees kept by a warm start may split on columns that were empty in the latest table.
        for i in self.input_columns if self.nonempty_columns is None else range(len(columns)):
            columns[i] = self._convert(source, indices, i, self.features[i].convert)  # type: ignore[union-attr]
        return columns

    def _convert(
        self,
        source: TableSource,
        indices: Sequence[int],
        i: int,
        convert: Callable[[Column], ConvertedColumn],
    ) -> ConvertedColumn:
        try:
            column = source.column(indices[i])
            if self.missing_markers:
                column = mask_markers(column, self.missing_markers, self.features[i])
            return convert(column)
        except ColumnError as error:
            if source.is_probe:  # a probe's zero is missing where no number belongs
                return all_missing(source.n_rows)
            raise ValueError(f"column {self.name(i)!r} {error}") from None

    @cached_property
    def _time_sources(self) -> dict[int, TimeFeature]:
        """The times that generated features read, by column.

        A time that is finer than its column's unit is rounded up for the trees. That would turn
        Monday noon into Tuesday, so these columns are read a second time, and rounded down.
        """
        columns = [] if self.generated is None else np.unique(self.generated.columns).tolist()
        return {i: f for i in columns if isinstance(f := self.features[i], TimeFeature)}

    @cached_property
    def _generated_from_read(self) -> "GeneratedFeatures":
        """The generated features, with their columns numbered as `_read` returns them."""
        assert self.generated is not None
        positions = np.arange(len(self.features), dtype=np.int32)
        positions[list(self._time_sources)] = len(positions) + np.arange(len(self._time_sources))
        return replace(self.generated, columns=positions[self.generated.columns])

    @cached_property
    def is_all_numeric(self) -> bool:
        """Whether every column is a `NumberFeature`."""
        return set(map(type, self.features)) == {NumberFeature}

    @cached_property
    def plain_width(self) -> int:
        """The columns of an array of floats that `read` would only borrow; -1 if it does more."""
        is_plain = self._is_plain_numeric and self.n_columns == len(self.features)
        return self.n_columns if is_plain else -1

    @cached_property
    def _is_plain_numeric(self) -> bool:
        return self.is_all_numeric and not self.missing_markers

    @cached_property
    def _cell_readers(self) -> tuple[object, ...]:
        rounding_down = (partial(f.cell_reader, down=True) for f in self._time_sources.values())
        return *(feature.cell_reader for feature in self.features), *rounding_down

    @cached_property
    def _cell_keys(self) -> tuple[Hashable, ...]:
        return *(self.names or ()), *map(self.name, self._time_sources)

    def find_columns(self, source: TableSource, model_name: str) -> Sequence[int]:
        """Each feature's index: by name if both tables have names, otherwise by position."""
        if self.names is None or source.names is None:
            self._check_width(source.n_columns, model_name)
        if self.names is None or source.names is None or tuple(source.names) == self.names:
            return range(source.n_columns)
        indices = dict(zip(source.names, range(source.n_columns), strict=True))
        needed = [self.names[i] for i in self.input_columns]
        if absent := [name for name in needed if name not in indices]:
            raise ValueError(_describe_absent(absent, indices.keys() - set(self.names)))
        if len(indices) < source.n_columns:
            check_unique_names(filter(set(needed).__contains__, source.names))
        return [indices.get(name, -1) for name in self.names]

    def _check_width(self, n_columns: int, model_name: str) -> None:
        if n_columns != len(self.features):
            raise ValueError(
                f"X has {n_columns} features, but {model_name} is expecting "
                f"{len(self.features)} features as input"
            )


def infer_schema(X: Any, categorical_features: Any = None) -> tuple[Schema, Matrix]:
    """Read a training table. The matrix holds the schema's ``used_columns``."""
    if is_sparse(X):
        matrix = read_sparse(X, "csc")
        check_shape(matrix.n_rows, matrix.n_columns)
        if select_columns(categorical_features, None, matrix.n_columns):
            raise ValueError("categorical_features cannot be used with sparse input")
        n_columns, (nonempty_columns, matrix) = matrix.n_columns, _drop_empty_columns(matrix)
        return Schema(None, (NUMBER,) * n_columns, nonempty_columns=nonempty_columns), matrix

    source = open_table(X)
    check_shape(source.n_rows, source.n_columns)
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
    """The feature of each column, and the converted columns that are used."""
    features, columns = [], []
    for i in range(source.n_columns):
        with prefix_errors(f"column {i if source.names is None else source.names[i]!r}"):
            feature, column = infer_feature(source.column(i), i in declared)
        features.append(feature)
        if column is not None:
            columns.append(column)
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
    indices = dict(zip(names or (), range(n_columns), strict=False))
    positions = [
        item if type(item) is int else indices.get(item, -1) if isinstance(item, Hashable) else -1
        for item in items
    ]
    for item, position in zip(items, positions, strict=True):
        if not 0 <= position < n_columns:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X")
    return set(positions)


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a training table that is empty or too large."""
    check_size(n_rows, n_columns)
    if not n_rows or not n_columns:
        raise ValueError(
            f"X has 0 {'feature' if n_rows else 'sample'}(s) (shape=({n_rows}, {n_columns})) "
            "while a minimum of 1 is required."
        )


def check_unused_columns(schema: Schema) -> None:
    """Warn about columns that were left out, and refuse a table that has no others."""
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


def _describe_absent(absent: list[Hashable], unknown: set[Hashable]) -> str:
    listed = ", ".join(map(repr, absent[:5])) + (", ..." if len(absent) > 5 else "")
    close = find_closest(absent[0], unknown)
    hint = "" if close is None else f". Is {close!r} meant to be {absent[0]!r}?"
    return f"X lacks columns that the model was fitted with: {listed}{hint}"


def _drop_empty_columns(matrix: Matrix) -> tuple[tuple[int, ...] | None, Matrix]:
    """The non-empty columns of a CSC matrix, or None if all are kept; and a matrix of those."""
    nonempty = matrix.nonempty_columns()
    if matrix.n_columns - len(nonempty) <= max(MAX_EMPTY_COLUMNS, len(nonempty)):
        return None, matrix
    kept = nonempty.tolist() or [0]
    return tuple(kept), matrix.select_columns(kept)
