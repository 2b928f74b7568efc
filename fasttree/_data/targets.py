"""Read and check the target: class labels or regression values."""

import contextlib
from decimal import Decimal
from itertools import combinations, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import data_conversion_warning, warn
from .columns import (
    Column,
    FactorColumn,
    NumberColumn,
    TimeColumn,
    find_missing,
    object_array,
    prefix_errors,
)
from .factorize import factorize_values
from .inputs.series import (
    as_narwhals,
    as_pandas_array,
    is_pandas,
    is_reordered,
    list_to_array,
    read_series,
)
from .inputs.sources import is_sparse, open_table
from .parsing.objects import as_builtin, parse_objects
from .parsing.text import first_unreadable
from .times import TIME_TYPES

_MAX_TARGET = 1e150  # its inverse is the minimum range, so squared errors fit a double
MAX_VALUES = 10_000_000  # classes or outputs

_FEW_CLASSES = 1000
_FEW_ROWS = 10  # per class


def read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The sorted classes, and each row's index among them."""
    classes, labels = _read_labels(y, n_rows)
    if len(classes) > MAX_VALUES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_VALUES:,}")
    return classes, labels


def _read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    if isinstance(y, list | tuple) and y and isinstance(y[0], tuple):
        y = object_array(y)  # tuples are labels; lists are rows
    columns, is_2d = read_columns(y, "y", n_rows)
    if len(columns) > 1:
        raise ValueError(
            f"y has {len(columns)} columns, but one label per row is needed here. Several labels "
            "are for CART trees, their forests and bagging, and gradient boosting"
        )
    if is_2d:
        warn_column_vector()
    column = columns[0]
    if isinstance(column, TimeColumn) and (periods := _as_periods(y)) is not None:
        codes, distinct = periods.factorize()
        column = FactorColumn(codes, list(distinct))
    if isinstance(column, NumberColumn):
        return _encode_numbers(column.values)
    if isinstance(column, TimeColumn):
        if column.clock == "zoned datetime":  # only objects can keep the zone
            return read_labels(_as_objects(y).ravel(), n_rows)
        kind = "m" if column.clock == "duration" else "M"
        ticks, labels = _encode_numbers(column.values)
        return ticks.view(f"{kind}8[{column.unit}]"), labels
    column = column.drop_levels(np.fromiter(map(_is_blank, column.levels), bool))
    _check_no_missing(column, "y", "blank")
    classes, labels = _encode_objects(column)
    if isinstance(y, np.ndarray) and y.dtype.kind in "US":
        classes = classes.astype(y.dtype)
    return classes, labels


def check_discrete_target(y: Any, classes: NDArray[Any], n_rows: int) -> None:
    """Refuse labels that look like a regression target, on which a fit would take quadratic time.

    Such labels are many numbers with few rows each, which do not count up from about 0 like codes.
    """
    n_classes = len(classes)
    if classes.dtype.kind not in "iuf" or n_classes <= max(_FEW_CLASSES, n_rows / _FEW_ROWS):
        return
    lowest, highest = classes[0].item(), classes[-1].item()
    are_codes = abs(lowest) < n_classes / 100 and highest < 2 * n_classes
    if not (are_codes or highest - lowest < n_classes or _declared_labels(y, len(y))):
        raise ValueError(
            f"y has {n_classes:,} different numbers, from {lowest:,} to {highest:,}, in "
            f"{n_rows:,} rows, so it looks like a regression target. Use a regressor. "
            "If they are classes, give y a categorical or string dtype"
        )


def _declared_labels(y: Any, n_rows: int) -> list[Any]:
    """The categories of a categorical ``y``; none for any other dtype."""
    if isinstance(y, np.ndarray | list | tuple):
        return []
    column = read_columns(y, "y", n_rows)[0][0]
    return column.levels if isinstance(column, FactorColumn) and column.declared else []


def warn_column_vector() -> None:
    """The message has the words that scikit-learn's estimator checks look for."""
    message = "A column-vector y was passed when a 1d array was expected. It was flattened."
    warn(message, data_conversion_warning())


def declared_class_order(
    y: Any, classes: NDArray[Any], n_rows: int
) -> tuple[NDArray[np.intp], int]:
    """Each class's index among those that a categorical ``y`` declares, and how many it declares.

    Labels that are not categorical count as declared in the order of ``classes``.
    """
    if declared := _declared_labels(y, n_rows):
        return match_classes(classes, object_array(declared)), len(declared)
    return np.arange(len(classes)), len(classes)


def read_regression_target(
    y: Any, n_rows: int, n_outputs: int | None = None
) -> NDArray[np.float64]:
    """A contiguous array of shape (n_rows, n_outputs)."""
    values = read_partition_target(y, n_rows)
    if n_outputs not in (None, values.shape[1]):
        raise ValueError(f"y has {values.shape[1]} outputs; the model has {n_outputs}")
    if 0 < values.max() - values.min() < 1 / _MAX_TARGET:
        raise ValueError(f"y varies by less than {1 / _MAX_TARGET:g}; rescale it")
    return values


def read_partition_target(y: Any, n_rows: int) -> NDArray[np.float64]:
    """The regression target of part of a table, whose range may be arbitrarily small."""
    values = read_numbers(y, "y", n_rows)
    if (magnitudes := np.abs(values)).max() > _MAX_TARGET:
        raise ValueError(
            f"y holds infinity or a value beyond {_MAX_TARGET:g}, "
            f"at row {magnitudes.max(axis=1).argmax()}; rescale it"
        )
    return values


def check_poisson_target(values: NDArray[np.float64], weights: NDArray[np.float64] | None) -> None:
    """Refuse targets that have no Poisson likelihood."""
    if values.min() < 0:
        row = values.min(axis=1).argmin()
        raise ValueError(f"y is negative at row {row}, which the Poisson criterion does not allow")
    if not (values if weights is None else values[weights > 0]).any(axis=0).all():
        raise ValueError("y is all zero, but the Poisson criterion needs a positive sum")


def read_numbers(source: Any, name: str, n_rows: int) -> NDArray[np.float64]:
    """One or more columns of numbers with none missing, as a contiguous 2D array."""
    arrays = []
    for column in read_columns(source, name, n_rows)[0]:
        numbers = column
        if isinstance(column, FactorColumn):
            with prefix_errors(name):
                numbers = parse_objects(column)
            _check_no_missing(numbers, name)
        if not isinstance(numbers, NumberColumn):
            found = "times" if isinstance(numbers, TimeColumn) else repr(first_unreadable(numbers))
            raise ValueError(f"{name} must hold numbers, but holds {found}")
        arrays.append(numbers.values)
    table = arrays[0][:, None] if len(arrays) == 1 else np.stack(arrays, axis=1)
    # A copy, so that later checks still hold if another thread writes to the source.
    table = np.array(table, np.float64, order="C", copy=len(arrays) == 1 or None)
    if np.isnan(table.min()):
        raise ValueError(f"{name} was changed while it was being read")
    return table


def read_columns(source: Any, name: str, n_rows: int) -> tuple[list[Column], bool]:
    """The columns of a series or table of ``n_rows`` with none missing; and if it was 2D."""
    if source is None:
        raise ValueError(f"The model requires {name} to be passed, but the target {name} is None")
    if isinstance(source, str):
        raise ValueError(f"{name} is the text {source!r}; pass the column itself, apart from X")
    if is_sparse(source):
        raise ValueError(f"{name} must be dense; got a sparse matrix")
    if isinstance(source, list | tuple | range):
        source = list_to_array(source, 2)
    elif not (isinstance(source, np.ndarray) or _is_pandas_data(source)):
        source = np.asarray(source) if (wrapped := as_narwhals(source)) is None else wrapped
    shape = source.shape
    if len(shape) not in (1, 2) or shape[0] != n_rows or 0 in shape[1:]:
        raise ValueError(f"{name} has shape {shape}, but X has {n_rows} rows")
    if not n_rows:
        raise ValueError(f"X and {name} have no rows")
    if len(shape) == 2 and shape[1] > MAX_VALUES:
        raise ValueError(f"{name} has {shape[1]:,} columns; the limit is {MAX_VALUES:,}")
    with prefix_errors(name):
        if len(shape) == 1:
            columns = [read_series(source)]
        else:
            columns = list(map(open_table(source).column, range(shape[1])))
    for column in columns:
        _check_no_missing(column, name)
    return columns, len(shape) == 2


def match_classes(classes: NDArray[Any], known: NDArray[Any]) -> NDArray[np.intp]:
    """The index of each class among a model's ``known`` ones, or -1."""
    if isinstance(classes[0], str) != isinstance(known[0], str) and not set(classes) & set(known):
        raise ValueError(
            f"y holds labels like {as_builtin(classes[0])!r}, "
            f"but the classes are like {as_builtin(known[0])!r}"
        )
    # The same time can come in several types.
    if isinstance(known[0], TIME_TYPES) or is_pandas(known[0], "Period"):
        classes, known = (object_array(list(map(as_builtin, side))) for side in (classes, known))
    indices = dict(zip(known.tolist(), range(len(known)), strict=True))
    return np.array([indices.get(label, -1) for label in classes.tolist()])


def check_index_alignment(X: Any, **others: Any) -> None:
    """Refuse pandas objects whose indexes hold the same labels in different orders."""
    given = {"X": X, **others}
    indexed = [name for name, value in given.items() if is_pandas(value, "Series", "DataFrame")]
    for first, name in combinations(indexed, 2):
        if is_reordered(given[first], given[name]):
            raise ValueError(
                f"{first} and {name} have the same index in different orders, so it is unclear "
                f"which rows belong together. Pass {name}.loc[{first}.index] to match them by "
                f"index, or {name}.to_numpy() to match them by position"
            )


def _as_objects(source: Any) -> NDArray[np.object_]:
    if not _is_pandas_data(source):
        source = as_narwhals(source)
        source = source.rows() if len(source.shape) == 2 else source.to_list()
    return np.array(source, dtype=object)


def _is_pandas_data(source: Any) -> bool:
    return hasattr(source, "factorize") or is_pandas(source, "DataFrame")


def _as_periods(source: Any) -> Any:
    """One column as pandas' array of periods, if it holds those; otherwise None."""
    if is_pandas(source, "DataFrame"):
        source = source.iloc[:, 0]
    if is_pandas(getattr(source, "dtype", None), "ArrowDtype"):
        source = getattr(source, "array", source).__arrow_array__()
    if hasattr(source, "factorize"):
        return source if is_pandas(source.dtype, "PeriodDtype") else None
    if (series := as_narwhals(source)) is None:
        return None
    return as_pandas_array(series[series.columns[0]] if len(series.shape) == 2 else series)


def _is_blank(label: object) -> bool:
    return isinstance(label, str | bytes) and not label.strip()


def _check_no_missing(column: Column, name: str, form: str = "NaN or null") -> None:
    if (
        isinstance(column, NumberColumn)
        and column.missing is None
        and column.values.dtype.kind != "f"
    ):
        return
    missing = find_missing(column)
    if missing.any():
        raise ValueError(
            f"{name} is missing ({form}) in {missing.sum()} of {len(missing)} rows, "
            f"first at row {missing.argmax()}"
        )


def _check_whole_numbers(classes: NDArray[Any]) -> None:
    if classes.dtype.kind == "f":
        whole = np.isfinite(classes) & (classes == np.trunc(classes))
        if not whole.all():
            raise ValueError(
                f"Unknown label type: continuous. y holds {classes[~whole][0]}, which is not a "
                "class. Use a regressor, or give y a categorical or string dtype"
            )


def _encode_numbers(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    first_rows, labels = factorize_values(values)
    classes = values.take(first_rows)
    _check_whole_numbers(classes)
    return classes, labels


def _encode_objects(column: FactorColumn) -> tuple[NDArray[Any], NDArray[np.int32]]:
    order = np.flatnonzero(column.counts()).tolist()
    with contextlib.suppress(TypeError):  # labels that cannot be compared keep their order
        order = sorted(order, key=column.levels.__getitem__)
    labels = [column.levels[i] for i in order]
    classes = object_array(labels)
    if all(map(isinstance, labels, repeat(int | float | np.number | np.bool_))):
        classes = list_to_array(labels, 1)
    if not column.declared:
        inexact = [label for label in labels if isinstance(label, float | np.floating | Decimal)]
        _check_whole_numbers(np.array(inexact, np.float64))
    ranks = np.zeros(len(column.levels), np.int32)
    ranks[order] = np.arange(len(order))
    return classes, ranks[column.codes]
