"""Partial dependence and individual conditional expectation, by the brute-force method."""

import contextlib
import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.columns import (
    Column,
    ColumnError,
    FactorColumn,
    NumberColumn,
    find_missing,
    object_array,
    prefix_errors,
)
from .._data.features.feature_types import parse_training_column
from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import ColumnReplacer, as_array, make_replacer
from .._data.inputs.series import list_to_array, read_series
from .._data.parsing.objects import as_categories, parse_objects
from .._data.schema import select_columns
from .._data.seeds import make_random_state
from .._data.targets import check_index_alignment, match_classes
from .._data.weights import read_weights
from .._evaluation.formatting import (
    MAX_PRINTED_ROWS,
    PrintedResult,
    Section,
    TextTable,
    format_aligned,
    format_count,
    format_name,
    format_value,
)
from .._evaluation.model_adapter import (
    ModelAdapter,
    are_labels,
    call_model,
    copies_per_batch,
    is_fasttree_estimator,
)
from .._parameters import check_bool, check_integer, check_optional_integer, resolve_seed
from .._pickling import pickled_by_name
from ..metrics._inputs import read_finite, read_predicted_labels, union_classes, weighted_mean

_MAX_GRID_POINTS = 1_000_000
_MAX_PRINTED_OUTPUTS = 5


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(PrintedResult):
    """The mean prediction at each value of a feature, or at each pair of values of two.

    Attributes
    ----------
    features : tuple
        One name or two; positions, if the table has no names.
    grids : tuple of ndarray
        Each feature's values: numbers, datetime64 or timedelta64; or objects, for categories and
        booleans. If the column has missing values, the last is NaN, NaT or None. Zoned times are
        in UTC, and a time of day is a timedelta64 from midnight.
    average : ndarray of shape (len(grids[0]), n_outputs), or with an axis for each of two grids
        An output is a class's probability (or the fraction of rows given its label), or a value.
    classes : ndarray or None
        The class of each output, if it has one.
    n_rows : int
        The rows that were averaged.
    individual : ndarray of shape (n_rows, *average.shape), or None
        Each row's own predictions, if they were asked for.
    """

    features: tuple[Hashable, ...]
    grids: tuple[NDArray[Any], ...]
    average: NDArray[np.float64]
    classes: NDArray[Any] | None
    n_rows: int
    individual: NDArray[np.float64] | None = None

    def _outputs_by_range(self) -> NDArray[np.intp]:
        """The outputs, from the one that varies most over the grid."""
        ranges = np.ptp(self.average.reshape(-1, self.average.shape[-1]), axis=0)
        return np.argsort(-ranges, kind="stable")

    def _sections(self) -> list[Section]:
        *shape, n_outputs = self.average.shape
        table = self.average.reshape(-1, n_outputs)
        outputs = np.sort(self._outputs_by_range()[:_MAX_PRINTED_OUTPUTS])
        n_printed = min(len(table), MAX_PRINTED_ROWS)
        points = np.linspace(0, len(table) - 1, n_printed).round().astype(int)
        if self.classes is not None:
            headers = [format_name(self.classes[i], 12) for i in outputs]
        else:
            headers = ["prediction"] if n_outputs == 1 else [f"output {i}" for i in outputs]
        grid_points = zip(self.grids, np.unravel_index(points, shape), strict=True)
        columns = [[format_value(grid[i]) for i in steps] for grid, steps in grid_points]
        columns += map(format_aligned, table[points][:, outputs].T)
        title = f"The mean prediction over {format_count(self.n_rows, 'row')}."
        if len(points) < len(table):
            title += f" {len(points)} of {len(table):,} points are shown."
        if len(outputs) < n_outputs:
            title += f"\nThe {len(outputs)} of {n_outputs:,} outputs that move most are shown."
        header = [*map(format_name, self.features), *headers]
        return [title, TextTable([header, *zip(*columns, strict=True)], range(len(shape)))]


@dataclass(frozen=True)
class GridAxis:
    """The ``values`` to report, and the ``replacements`` to write or the rows to copy them from."""

    values: NDArray[Any]
    replacements: NDArray[Any]
    are_row_indices: bool


@warn_once_per_column()
def partial_dependence(
    model: Any,
    X: Any,
    features: Any,
    *,
    grid: Any = None,
    grid_resolution: int = 30,
    categorical_features: Any = None,
    individual: bool = False,
    max_samples: int | None = 2000,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> PartialDependence:
    """Average a model's predictions with a column set, in every row, to each of some values.

    Parameters
    ----------
    model : fitted model, or function
        As for `permutation_importance`. Probabilities are averaged if it gives them.
    X : table
    features : name or position, or a list of one or two
    grid : array-like, or dict from feature to array-like, optional
        The values to try, with None for a missing value. By default they are the column's
        quantiles or most frequent categories, followed by a missing value if it has any.
    grid_resolution : int, default=30
        The maximum number of values chosen for a feature, not counting the missing value.
    categorical_features : list, optional
        Columns of numbers to treat as categories. A fasttree model's own need not be named.
    individual : bool, default=False
        Whether to keep each row's predictions too (individual conditional expectation).
    max_samples : int or None, default=2000
        A longer table is sampled down to this many rows; None takes them all.
    sample_weight : array-like of shape (n_rows,), optional
        Weights the mean. Rows of zero weight are left out.
    random_state : int, RandomState or None, default=0
        Seeds the sample.

    Returns
    -------
    PartialDependence

    Examples
    --------
    >>> X = {"rooms": np.array([1, 2, 3, 3]), "land": np.array([0, 10, 10, 20])}
    >>> result = partial_dependence(lambda X: 100 * X["rooms"] + X["land"], X, "rooms")
    >>> result.grids[0].tolist(), result.average[:, 0].tolist()
    ([1, 2, 3], [110.0, 210.0, 310.0])
    """
    adapter, table = ModelAdapter.of(model), make_replacer(X)
    individual = check_bool("individual", individual)
    resolution = check_integer("grid_resolution", grid_resolution, 2, _MAX_GRID_POINTS)
    if not table.n_rows:
        raise ValueError("X has no rows")
    check_index_alignment(X, sample_weight=sample_weight)
    weights = read_weights(sample_weight, table.n_rows)
    rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)

    indices = _read_features(features, table)
    given = _read_grid(grid, indices, table)
    names = None if table.names is None else tuple(table.names)
    declared = select_columns(categorical_features, names, table.n_columns)
    axes = {}
    for index in indices:
        categorical = index in declared or _has_categories(model, table, index)
        if index in given:
            axes[index] = _given_grid(given[index], table, index, categorical)
        else:
            axes[index] = _observed_grid(table, index, rows, resolution, categorical)
    shape = [len(points.values) for points in axes.values()]
    if (n_points := math.prod(shape)) > _MAX_GRID_POINTS:
        raise ValueError(f"The grid has {n_points:,} points; the limit is {_MAX_GRID_POINTS:,}")

    rows = _sample(rows, check_optional_integer("max_samples", max_samples, 1), random_state)
    predictions = _predict_on_grid(adapter, table, rows, axes)
    weights = None if weights is None else weights[rows]
    classes, average, curves = _average(adapter, predictions, weights, individual)
    return PartialDependence(
        tuple(map(table.name, indices)),
        tuple(points.values for points in axes.values()),
        average.reshape(*shape, -1),
        classes,
        len(rows),
        None if curves is None else curves.reshape(len(rows), *shape, -1),
    )


def _read_features(features: Any, table: ColumnReplacer) -> list[int]:
    is_name = isinstance(features, Hashable) and features in (table.names or ())
    is_list = isinstance(features, list | tuple | np.ndarray) and not is_name
    indices = list(map(table.find, features if is_list else [features]))
    if len(indices) not in (1, 2) or len(set(indices)) < len(indices):
        raise ValueError(
            f"features must be one column, or two different ones to vary together; got {features!r}"
        )
    return indices


def _read_grid(grid: Any, indices: list[int], table: ColumnReplacer) -> dict[int, Any]:
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        if len(indices) > 1:
            raise ValueError("With two features, grid must be a dict from feature to values")
        return {indices[0]: grid}
    given = {table.find(name): values for name, values in grid.items()}
    if unknown := given.keys() - indices:
        raise ValueError(f"grid names {table.name(unknown.pop())!r}, which is not in features")
    return given


def _observed_grid(
    table: ColumnReplacer, index: int, rows: NDArray[np.intp], limit: int, categorical: bool
) -> GridAxis:
    """Values that occur in these rows. Copied from there, they need no conversion for the model."""
    column = table.column(index)
    if not categorical:
        with contextlib.suppress(ColumnError):  # another library's model may take any text
            column = parse_training_column(column)[0]
    column = _parse(column, table, index, categorical or isinstance(column, FactorColumn))
    is_missing = find_missing(column)[rows]
    known = rows[~is_missing]
    keys = column.codes if isinstance(column, FactorColumn) else as_array(column)
    if keys.dtype.kind == "f" and np.isfinite(keys[known]).any():
        known = known[np.isfinite(keys[known])]
    _, first_rows, counts = np.unique(keys[known], return_index=True, return_counts=True)
    if isinstance(column, FactorColumn):
        chosen = known[first_rows[np.sort(np.argsort(-counts, kind="stable")[:limit])]]
        if not column.declared:
            names = [column.levels[code] for code in keys[chosen]]
            by_type = len(set(map(type, names))) > 1
            chosen = chosen[np.argsort(object_array(list(map(repr, names)) if by_type else names))]
    else:
        chosen = known[first_rows[_choose_quantiles(counts, limit)]]
    source_rows = np.append(chosen, rows[is_missing][:1])
    return GridAxis(_display_values(column, source_rows), source_rows, are_row_indices=True)


def _given_grid(grid: Any, table: ColumnReplacer, index: int, categorical: bool) -> GridAxis:
    """The values that the user gave, checked against the column's type."""
    if isinstance(grid, str) or not hasattr(grid, "__len__") or np.ndim(grid) != 1 or not len(grid):
        raise ValueError(f"the grid of {table.name(index)!r} must be a list of at least one value")
    replacements = grid if isinstance(grid, np.ndarray) else list_to_array(list(grid), 1)
    table_column, raw = table.column(index), read_series(replacements)
    parsed = _parse(table_column, table, index, categorical)
    column = _parse(raw, table, index, isinstance(parsed, FactorColumn))
    is_missing = find_missing(column)
    if not (is_missing.all() or isinstance(parsed, FactorColumn) or _kind(column) == _kind(parsed)):
        raise ValueError(
            f"the grid of {table.name(index)!r} holds {_kind(column)} values, "
            f"but the column holds {_kind(parsed)} values"
        )
    values = _display_values(column, np.arange(len(replacements)))
    if _kind(table_column) not in ("text", "time of day"):  # dates may have been given as text
        replacements = _display_values(_parse(raw, table, index, False), np.arange(len(values)))
    elif replacements.dtype.kind == "O":
        replacements = replacements.copy()
        replacements[find_missing(raw)] = None
    return GridAxis(values, replacements, are_row_indices=False)


def _parse(column: Column, table: ColumnReplacer, index: int, categorical: bool) -> Column:
    with prefix_errors(f"column {table.name(index)!r}"):
        if isinstance(column, FactorColumn) and not (column.declared or categorical):
            column = parse_objects(column)
        return as_categories(column) if categorical or isinstance(column, FactorColumn) else column


def _kind(column: Column) -> str:
    if isinstance(column, FactorColumn):
        return "text"
    return "numeric" if isinstance(column, NumberColumn) else column.clock


def _display_values(column: Column, rows: NDArray[np.intp]) -> NDArray[Any]:
    if isinstance(column, FactorColumn):
        return np.asarray(object_array([*column.levels, None])[column.codes[rows]])
    values: NDArray[Any] = as_array(column)[rows]
    is_missing = find_missing(column)[rows]
    if values.dtype.kind == "b":
        values = values.astype(object)
    if is_missing.any():
        values = values.astype(np.float64) if values.dtype.kind in "iu" else values
        values[is_missing] = None  # which NumPy stores as NaN or NaT
    return values


def _choose_quantiles(counts: NDArray[np.intp], limit: int) -> NDArray[np.intp]:
    """The indices of up to ``limit`` of the distinct values that have these counts."""
    if len(counts) <= limit:
        return np.arange(len(counts))

    def midpoints(size: int) -> NDArray[np.float64]:
        return (np.arange(size) + 0.5) / size

    chosen = np.unique(np.searchsorted(counts.cumsum(), midpoints(limit) * counts.sum()))
    # A dominant value takes many quantiles, so the unused points go to other values.
    others = np.setdiff1d(np.arange(len(counts)), chosen)
    extra = (midpoints(limit - len(chosen)) * len(others)).astype(np.intp)
    return np.union1d(chosen, others[extra])


def _has_categories(model: Any, table: ColumnReplacer, index: int) -> bool:
    """Whether this is a fasttree model that took the column for categories."""
    if not is_fasttree_estimator(model):
        return False
    model._check_is_fitted()
    schema = model._schema
    if schema.names is None or table.names is None:
        return index in schema.categorical
    return schema.own_name(table.name(index)) in map(schema.name, schema.categorical)


def _sample(rows: NDArray[np.intp], limit: int | None, random_state: Any) -> NDArray[np.intp]:
    too_many = limit is not None and len(rows) > limit
    generator = make_random_state(resolve_seed(random_state, too_many))
    return np.sort(generator.permutation(rows)[:limit]) if too_many else rows


def _predict_on_grid(
    adapter: ModelAdapter, table: ColumnReplacer, rows: NDArray[np.intp], axes: dict[int, GridAxis]
) -> Iterator[NDArray[Any]]:
    """The predictions for the rows at each grid point in turn."""
    shape = [len(points.values) for points in axes.values()]
    n_points = math.prod(shape)
    batch_size = copies_per_batch(len(rows), max(table.n_columns, adapter.n_classes))
    for start in range(0, n_points, batch_size):
        batch = np.arange(start, min(start + batch_size, n_points))
        copy_from: dict[int, NDArray[Any]] = {}
        new_values: dict[int, NDArray[Any]] = {}
        for (index, grid), steps in zip(axes.items(), np.unravel_index(batch, shape), strict=True):
            changes = copy_from if grid.are_row_indices else new_values
            changes[index] = grid.replacements[steps].repeat(len(rows))
        n_rows = len(batch) * len(rows)
        copies = table.take(np.tile(rows, len(batch)), copy_from, new_values)
        predictions = call_model(adapter.predict_proba or adapter.predict, copies, n_rows)
        yield from np.split(predictions, len(batch))


def _average(
    adapter: ModelAdapter, predictions: Iterator[NDArray[Any]], weights: Any, individual: bool
) -> tuple[NDArray[Any] | None, NDArray[np.float64], NDArray[np.float64] | None]:
    """The classes, the mean at each point and, if wanted, the predictions by row and point."""
    first = next(predictions)
    predictions, classes = chain([first], predictions), adapter.classes
    if adapter.predict_proba is None and _are_class_labels(first, classes):
        classes, outputs = _one_hot(list(predictions), classes)
    else:
        outputs = (read_finite(part, "The model's prediction", len(part)) for part in predictions)
        if classes is not None and first[0].size != len(classes):
            classes = classes[1:] if (first.ndim, len(classes)) == (1, 2) else None
    if not individual:
        return classes, np.stack([weighted_mean(part, weights) for part in outputs]), None
    curves = np.stack(list(outputs), axis=1)
    return classes, weighted_mean(curves, weights), curves


def _are_class_labels(predictions: NDArray[Any], classes: NDArray[Any] | None) -> bool:
    if classes is not None:
        return are_labels(predictions, classes)
    return predictions.dtype.kind not in "biuf" and not isinstance(predictions.flat[0], Number)


def _one_hot(
    predictions: list[NDArray[Any]], known: NDArray[Any] | None
) -> tuple[NDArray[Any], Iterator[NDArray[np.float64]]]:
    """Labels as one-hot probabilities. The set of labels is known only once all are read."""
    read = [
        read_predicted_labels(p, p[:0] if known is None else known, len(p)) for p in predictions
    ]
    initial = read[0][0] if known is None else known
    classes = reduce(union_classes, (found for found, _ in read), initial)
    indices = (match_classes(found, classes)[codes] for found, codes in read)
    return classes, (np.equal.outer(row, range(len(classes))).astype(float) for row in indices)
