"""What a model's score loses when a column is shuffled."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import ColumnReplacer, make_replacer
from .._data.seeds import make_random_state
from .._data.targets import check_index_alignment
from .._evaluation.formatting import (
    MOST_LINES,
    Block,
    Printed,
    TextTable,
    aligned,
    figure,
    format_count,
    format_name,
)
from .._evaluation.model_adapter import (
    FitData,
    ModelAdapter,
    ask,
    copies_per_batch,
    is_fasttree_estimator,
)
from .._evaluation.scoring import choose_scorer
from .._model.tree_model import TreeModel
from .._parameters import check_integer, draw_seeds
from .._pickling import is_fasttree_class, pickled_by_name
from ..metrics._inputs import check_rows

MOST_REPEATS = 10_000


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance(Printed):
    """How much worse a metric gets when each feature is shuffled. Higher is more important.

    Attributes
    ----------
    features : tuple
        Names, or positions if the table has none.
    importances : ndarray of shape (n_features, n_repeats)
    metric : str
    score : float
        The metric with nothing shuffled.
    """

    features: tuple[Hashable, ...]
    importances: NDArray[np.float64]
    metric: str
    score: float

    @property
    def importances_mean(self) -> NDArray[np.float64]:
        """Each feature's mean over the repeats."""
        return np.asarray(self.importances.mean(axis=1))

    @property
    def importances_std(self) -> NDArray[np.float64]:
        """Each feature's standard deviation over the repeats."""
        return np.asarray(self.importances.std(axis=1))

    def to_dict(self) -> dict[Hashable, float]:
        """Give each feature's mean importance, the highest first.

        Returns
        -------
        dict
        """
        means = self.importances_mean
        return {self.features[i]: float(means[i]) for i in np.argsort(-means, kind="stable")}

    def _blocks(self) -> list[Block]:
        means, spreads = self.importances_mean, self.importances_std
        listed = np.argsort(-means, kind="stable")[:MOST_LINES]
        figures = aligned(np.column_stack([means, spreads])[listed].ravel())
        rows = zip(
            [format_name(self.features[i]) for i in listed],
            figures[::2],
            figures[1::2],
            strict=True,
        )
        title = (
            f"How much worse {format_name(self.metric)} gets, from {figure(self.score)}, "
            f"over {format_count(self.importances.shape[1], 'shuffle')} of each feature."
        )
        rest = len(means) - len(listed)
        more = [f"And {rest:,} more, none higher; to_dict() has them all."] * (rest > 0)
        return [title, TextTable([["feature", "mean", "std"], *rows]), *more]


@warn_once_per_column()
def permutation_importance(
    model: Any,
    X: Any,
    y: Any,
    *,
    metric: str | Callable[..., float] | None = None,
    features: Iterable[Any] | Mapping[Hashable, Iterable[Any]] | None = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    task: FitData = "auto",
    random_state: Any = None,
) -> PermutationImportance:
    """Measure how much a model relies on each column, by shuffling it and scoring again.

    Parameters
    ----------
    model : fitted model, or function
        As for `evaluate`. It is given tables of the same type as ``X``, often several shuffled
        copies at once, so its answer for a row must not depend on the other rows.
    X : table
        Preferably rows that the model was not fitted to.
    y : array-like of shape (n_rows,), or (n_rows, n_outputs) in regression
    metric : str or function, optional
        A score in `fasttree.metrics`, or its name; by default ``"accuracy"`` or ``"r2"``. Any other
        ``metric(y, predicted)`` must give more for better predictions.
    features : list or dict, optional
        The columns to shuffle; all by default. A dict names groups of columns to shuffle together.
    n_repeats : int, default=5
    sample_weight : array-like of shape (n_rows,), optional
        Weighs the metric. Rows of no weight take no part in the shuffles.
    task : {"auto", "classification", "regression"}, default="auto"
    random_state : int or RandomState, optional

    Returns
    -------
    PermutationImportance

    Examples
    --------
    >>> X = {"used": np.arange(50.0), "spare": np.arange(50.0)}
    >>> result = permutation_importance(lambda X: X["used"] / 2, X, X["used"] / 2, random_state=0)
    >>> result.to_dict()["spare"]
    0.0
    """
    predictor, table = ModelAdapter.of(model, task), make_replacer(X)
    seeds = draw_seeds(random_state, check_integer("n_repeats", n_repeats, 1, MOST_REPEATS))
    groups = _read_groups(features, table)
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    n_rows, weights = check_rows(y, sample_weight)
    if table.n_rows != n_rows:
        raise ValueError(f"X has {table.n_rows} rows, but y has {n_rows}")
    scorer, answers = choose_scorer(predictor, metric, X, y, sample_weight, n_rows)
    score = scorer.score(answers)
    if not np.isfinite(score):
        raise ValueError(f"{scorer.name} is undefined on these rows; choose another metric")

    heeded = _heeded_columns(model, table)
    shuffled = [(i, places) for i, places in enumerate(groups.values()) if heeded[places].any()]
    orders = _shuffles(weights, n_rows, seeds)
    jobs = (
        (i, repeat, places, order) for repeat, order in enumerate(orders) for i, places in shuffled
    )
    size = copies_per_batch(n_rows, max(table.n_columns, answers[0:1].size))
    importances = np.zeros((len(groups), len(seeds)))
    while batch := list(islice(jobs, size)):
        copies = _copies(table, [(places, order) for _, _, places, order in batch])
        parts = np.split(ask(scorer.predict, copies, len(batch) * n_rows), len(batch))
        for (i, repeat, _, _), part in zip(batch, parts, strict=True):
            importances[i, repeat] = scorer.worsening(score, scorer.score(part))
    return PermutationImportance(tuple(groups), importances, scorer.name, score)


def _read_groups(features: Any, table: ColumnReplacer) -> dict[Hashable, list[int]]:
    def find(columns: Any) -> list[int]:
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [columns]
        return list(map(table.find, columns))

    if isinstance(features, Mapping):
        groups = {name: find(columns) for name, columns in features.items()}
    else:
        places = range(table.n_columns) if features is None else find(features)
        groups = {table.name(place): [place] for place in places}
    if not (groups and all(groups.values())):
        raise ValueError("features, and each group in it, must name at least one column")
    return groups


def _heeded_columns(model: Any, table: ColumnReplacer) -> NDArray[np.bool_]:
    """The columns that can change a prediction: for fasttree's tree models, those split on."""
    # A user's subclass may override `predict`, and read any column.
    is_builtin = is_fasttree_estimator(model) and is_fasttree_class(type(model))
    if not (is_builtin and isinstance(fitted := getattr(model, "_model", None), TreeModel)):
        return np.ones(table.n_columns, bool)
    schema = fitted.schema
    is_used = fitted.find_used_features()[: len(schema.features)]
    if schema.derived is not None:
        is_used[schema.derived.sources[schema.derived.sources >= 0]] = True
    places = np.flatnonzero(is_used).tolist()
    if schema.names is not None and table.names is not None:
        places = [table.find(schema.names[i]) for i in places]
    return np.isin(np.arange(table.n_columns), places)


def _shuffles(
    weights: NDArray[np.float64] | None, n_rows: int, seeds: list[int]
) -> Iterator[NDArray[np.intp]]:
    """Every column gets the same ones, so its result does not depend on which others are asked."""
    has_weight = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    for seed in seeds:
        order = np.arange(n_rows)
        order[has_weight] = make_random_state(seed).permutation(has_weight)
        yield order


def _copies(table: ColumnReplacer, shuffles: list[tuple[list[int], NDArray[np.intp]]]) -> Any:
    """The table several times over, each time with some columns in another order."""
    rows = np.tile(np.arange(table.n_rows), (len(shuffles), 1))
    donors = {place: rows.copy() for place in {p for places, _ in shuffles for p in places}}
    for copy, (places, order) in enumerate(shuffles):
        for place in places:
            donors[place][copy] = order
    return table.take(rows.ravel(), {place: block.ravel() for place, block in donors.items()})
