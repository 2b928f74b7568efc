"""Read and check offsets: the amounts that boosting adds to each row's raw scores."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .columns import prefix_errors
from .features.feature_types import NUMBER, NumberFeature, OffsetFeature
from .inputs.series import is_pandas
from .inputs.sources import as_record, is_sparse, open_table
from .schema import Schema
from .targets import check_index_alignment, read_numbers

_MAX_OFFSET = 1e150  # so that a square does not overflow


def offset_names(offset: Any) -> list[str]:
    """The columns that ``offset`` names, one for each score; none if it holds numbers."""
    names = list(offset) if isinstance(offset, list | tuple) else [offset]
    return names if names and isinstance(names[0], str) else []


def read_offsets(
    offset: Any, X: Any, n_rows: int, n_scores: int, label: str = "offset"
) -> NDArray[np.float64]:
    """Read a number, an array or the names of columns of ``X``, by row and score."""
    if names := offset_names(offset):
        values = _read_named(names, X, label)
    elif isinstance(offset, Real) or getattr(offset, "ndim", None) == 0:
        values = np.full((n_rows, n_scores), float(offset))
    elif not n_rows and not np.size(offset):
        values = np.empty((0, n_scores))
    else:
        check_index_alignment(X, **{label: offset})
        values = read_numbers(offset, label, n_rows)
    _check_width(values.shape[1], n_scores, label)
    return check_finite(values, label)


def read_offset_columns(
    schema: Schema, matrix: Matrix, indices: list[int] | None = None, where: str = ""
) -> NDArray[np.float64]:
    """The schema's offset columns by row and score. ``indices`` are theirs in a partial matrix."""
    values = matrix.to_doubles(indices or schema.offset_columns)
    if not np.abs(values).max(initial=0) <= _MAX_OFFSET:
        for i, column in enumerate(schema.offset_columns):
            check_finite(values[:, i : i + 1], f"the offset column {schema.name(column)!r}{where}")
    return values


def with_offset(schema: Schema, offset: Any, n_scores: int) -> Schema:
    """The schema of a fit with this offset. The columns that it names stop being features."""
    if not (names := offset_names(offset)):
        return replace(schema, needs_offset=True)
    _check_width(len(names), n_scores, "offset")
    if len(set(names)) < len(names):
        raise ValueError("offset names a column twice; each class, label or output needs its own")
    features = list(schema.features)
    for score, name in enumerate(names):
        column = _find(name, schema.names, "offset")
        if not isinstance(feature := features[column], NumberFeature):
            raise ValueError(
                f"the offset column {name!r} must hold numbers, and not be categorical"
            )
        features[column] = OffsetFeature(feature.boolean, feature.text_format, score)
    schema = replace(schema, features=tuple(features))
    if not schema.used_columns:
        raise ValueError("X has no column to learn from, apart from the offset")
    return schema


def check_finite(values: NDArray[np.float64], label: str) -> NDArray[np.float64]:
    """Return offsets by row and score, unless one is missing, infinite or huge."""
    if (is_bad := ~(np.abs(values) <= _MAX_OFFSET).all(axis=1)).any():
        row = is_bad.argmax()
        cause = "missing (NaN or null)" if np.isnan(values[row]).any() else "infinite or too large"
        hint = ". An exposure of 0 has no logarithm" if -np.inf in values[row] else ""
        raise ValueError(f"{label} is {cause} at row {row}{hint}")
    return values


def _read_named(names: list[str], X: Any, label: str) -> NDArray[np.float64]:
    if is_sparse(X):
        raise ValueError(f"{label} names {names[0]!r}, but a sparse X has no column names")
    source = open_table(as_record(X) if is_pandas(X, "Series") else X)
    columns = []
    for name in names:
        column = source.column(_find(name, source.names, label))
        with prefix_errors(f"the offset column {name!r}"):
            columns.append(NUMBER.convert(column))
    return Matrix.from_columns(source.n_rows, columns).to_doubles(list(range(len(names))))


def _find(name: str, names: Any, label: str) -> int:
    if name not in (names or ()):
        raise ValueError(f"{label} names {name!r}, which is not a column of X")
    return int(names.index(name))


def _check_width(width: int, n_scores: int, label: str) -> None:
    if width != n_scores:
        several = f"{n_scores}, one for each class, label or output"
        needed = several if n_scores > 1 else "1, for its one raw score"
        raise ValueError(f"{label} has {width} column(s), but the model needs {needed}")
