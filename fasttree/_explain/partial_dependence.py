"""How a model's mean prediction moves as a column is set to one value after another."""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.categories import CategoryFeature
from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import ColumnReplacer, make_replacer
from .._data.schema import select_columns
from .._data.seeds import make_random_state
from .._data.targets import check_index_alignment, match_classes
from .._data.weights import read_weights
from .._evaluation.formatting import (
    MOST_LINES,
    Block,
    Printed,
    TextTable,
    aligned,
    format_count,
    format_name,
    shown,
)
from .._evaluation.model_adapter import (
    ModelAdapter,
    are_labels,
    ask,
    copies_per_batch,
    is_fasttree_estimator,
)
from .._parameters import check_bool, check_integer, check_optional_integer, resolve_seed
from .._pickling import pickled_by_name
from ..metrics._inputs import read_finite, read_predicted_labels, union_classes, weighted_mean
from .dependence_grid import Points, given_points, observed_points

MOST_POINTS = 1_000_000

_MOST_OUTPUTS_SHOWN = 5


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class PartialDependence(Printed):
    """The mean prediction at each value of a feature, or at each pair of values of two.

    Attributes
    ----------
    features : tuple
        One name or two; positions, if the table has no names.
    grids : tuple of ndarray
        Each feature's values: numbers, datetime64 or timedelta64; or objects, for categories and
        booleans. If the column has gaps, the last is NaN, NaT or None. Zoned times are in UTC,
        and a time of day is a timedelta64 from midnight.
    average : ndarray of shape (len(grids[0]), n_outputs), or with an axis for each of two grids
        An output is a class's probability (or the share of rows given its label), or an estimate.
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

    def _blocks(self) -> list[Block]:
        *shape, n_outputs = self.average.shape
        table = self.average.reshape(-1, n_outputs)
        outputs = np.sort(np.argsort(-np.ptp(table, axis=0), kind="stable")[:_MOST_OUTPUTS_SHOWN])
        points = np.linspace(0, len(table) - 1, min(len(table), MOST_LINES)).round().astype(int)
        if self.classes is not None:
            heads = [format_name(self.classes[i], 12) for i in outputs]
        else:
            heads = ["prediction"] if n_outputs == 1 else [f"output {i}" for i in outputs]
        figures = zip(*map(aligned, table[points][:, outputs].T), strict=True)
        rows = [
            [shown(grid[i]) for grid, i in zip(self.grids, place, strict=True)] + list(cells)
            for cells, *place in zip(figures, *np.unravel_index(points, shape), strict=True)
        ]
        title = f"The mean prediction over {format_count(self.n_rows, 'row')}."
        if len(points) < len(table):
            title += f" {len(points)} of {len(table):,} points are shown."
        if len(outputs) < n_outputs:
            title += f"\nThe {len(outputs)} of {n_outputs:,} outputs that move most are shown."
        return [
            title,
            TextTable([[*map(format_name, self.features), *heads], *rows], range(len(shape))),
        ]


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
        The values to try, with None for a gap. By default they are values that the column holds:
        its quantiles or its commonest categories, and then a gap if it has any.
    grid_resolution : int, default=30
        The most values that are chosen for a feature, apart from the gap.
    categorical_features : list, optional
        Columns of numbers to treat as categories. A fasttree model's own need not be named.
    individual : bool, default=False
        Whether to keep each row's predictions too (individual conditional expectation).
    max_samples : int or None, default=2000
        A longer table is sampled down to this many rows; None takes them all.
    sample_weight : array-like of shape (n_rows,), optional
        Weighs the mean. Rows of no weight are left out.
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
    predictor, table = ModelAdapter.of(model), make_replacer(X)
    individual = check_bool("individual", individual)
    resolution = check_integer("grid_resolution", grid_resolution, 2, MOST_POINTS)
    if not table.n_rows:
        raise ValueError("X has no rows")
    check_index_alignment(X, sample_weight=sample_weight)
    weights = read_weights(sample_weight, table.n_rows)
    rows = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)

    places = _read_features(features, table)
    given = _read_grid(grid, places, table)
    names = None if table.names is None else tuple(table.names)
    declared = select_columns(categorical_features, names, table.n_columns)
    axes = {}
    for place in places:
        categorical = place in declared or _has_categories(model, table, place)
        if place in given:
            axes[place] = given_points(given[place], table, place, categorical)
        else:
            axes[place] = observed_points(table, place, rows, resolution, categorical)
    shape = [len(points.values) for points in axes.values()]
    if math.prod(shape) > MOST_POINTS:
        raise ValueError(f"The grid has {math.prod(shape):,} points; the limit is {MOST_POINTS:,}")

    rows = _sample(rows, check_optional_integer("max_samples", max_samples, 1), random_state)
    answers = _answers(predictor, table, rows, axes)
    classes, average, curves = _average(
        predictor, answers, None if weights is None else weights[rows], individual
    )
    return PartialDependence(
        tuple(map(table.name, places)),
        tuple(points.values for points in axes.values()),
        average.reshape(*shape, -1),
        classes,
        len(rows),
        None if curves is None else curves.reshape(len(rows), *shape, -1),
    )


def _read_features(features: Any, table: ColumnReplacer) -> list[int]:
    is_name = isinstance(features, Hashable) and features in (table.names or ())
    is_list = isinstance(features, list | tuple | np.ndarray) and not is_name
    places = list(map(table.find, features if is_list else [features]))
    if len(places) not in (1, 2) or len(set(places)) < len(places):
        raise ValueError(
            f"features must be one column, or two different ones to vary together; got {features!r}"
        )
    return places


def _read_grid(grid: Any, places: list[int], table: ColumnReplacer) -> dict[int, Any]:
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        if len(places) > 1:
            raise ValueError("With two features, grid must be a dict from feature to values")
        return {places[0]: grid}
    given = {table.find(name): values for name, values in grid.items()}
    if spare := given.keys() - places:
        raise ValueError(f"grid names {table.name(spare.pop())!r}, which is not in features")
    return given


def _has_categories(model: Any, table: ColumnReplacer, place: int) -> bool:
    """Whether this is a fasttree model that took the column for categories."""
    if not is_fasttree_estimator(model):
        return False
    model._check_is_fitted()
    schema = model._schema
    by_name = schema.names is not None and table.names is not None
    columns = [i for i, feature in enumerate(schema.features) if type(feature) is CategoryFeature]
    return table.name(place) in map(schema.name, columns) if by_name else place in columns


def _sample(rows: NDArray[np.intp], most: int | None, random_state: Any) -> NDArray[np.intp]:
    too_many = most is not None and len(rows) > most
    generator = make_random_state(resolve_seed(random_state, too_many))
    return np.sort(generator.permutation(rows)[:most]) if too_many else rows


def _answers(
    predictor: ModelAdapter, table: ColumnReplacer, rows: NDArray[np.intp], axes: dict[int, Points]
) -> Iterator[NDArray[Any]]:
    """The answers for the rows at each point of the grid in turn."""
    shape = [len(points.values) for points in axes.values()]
    n_classes = 0 if predictor.classes is None else len(predictor.classes)
    n_points, size = math.prod(shape), copies_per_batch(len(rows), max(table.n_columns, n_classes))
    for start in range(0, n_points, size):
        batch = np.arange(start, min(start + size, n_points))
        borrowed: dict[int, NDArray[Any]] = {}
        written: dict[int, NDArray[Any]] = {}
        for (place, points), steps in zip(
            axes.items(), np.unravel_index(batch, shape), strict=True
        ):
            changes = borrowed if points.are_rows else written
            changes[place] = points.cells[steps].repeat(len(rows))
        copies = table.take(np.tile(rows, len(batch)), borrowed, written)
        answers = ask(predictor.predict_proba or predictor.predict, copies, len(batch) * len(rows))
        yield from np.split(answers, len(batch))


def _average(
    predictor: ModelAdapter, answers: Iterator[NDArray[Any]], weights: Any, individual: bool
) -> tuple[NDArray[Any] | None, NDArray[np.float64], NDArray[np.float64] | None]:
    """The classes, the mean at each point and, if wanted, the answers by row and point."""
    first = next(answers)
    answers, classes = chain([first], answers), predictor.classes
    if predictor.predict_proba is None and _are_votes(first, classes):
        classes, outputs = _votes(list(answers), classes)
    else:
        outputs = (read_finite(part, "The model's answer", len(part)) for part in answers)
        if classes is not None and first[0].size != len(classes):
            classes = classes[1:] if (first.ndim, len(classes)) == (1, 2) else None
    if not individual:
        return classes, np.stack([weighted_mean(part, weights) for part in outputs]), None
    curves = np.stack(list(outputs), axis=1)
    return classes, weighted_mean(curves, weights), curves


def _are_votes(answers: NDArray[Any], classes: NDArray[Any] | None) -> bool:
    if classes is not None:
        return are_labels(answers, classes)
    return answers.dtype.kind not in "biuf" and not isinstance(answers.flat[0], Number)


def _votes(
    answers: list[NDArray[Any]], known: NDArray[Any] | None
) -> tuple[NDArray[Any], Iterator[NDArray[np.float64]]]:
    """Labels as probabilities of 0 and 1. Which labels there are is known only at the end."""
    read = [
        read_predicted_labels(part, part[:0] if known is None else known, len(part))
        for part in answers
    ]
    classes = reduce(
        union_classes, (found for found, _ in read), read[0][0] if known is None else known
    )
    places = (match_classes(found, classes)[codes] for found, codes in read)
    return classes, ((row[:, None] == np.arange(len(classes))).astype(np.float64) for row in places)
