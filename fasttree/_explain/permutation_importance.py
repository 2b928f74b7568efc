"""Permutation importance: how much a model's score degrades when a column is shuffled."""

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
    MAX_PRINTED_ROWS,
    PrintedResult,
    Section,
    TextTable,
    format_aligned,
    format_count,
    format_name,
    format_number,
)
from .._evaluation.model_adapter import (
    ModelAdapter,
    ScoredTask,
    call_model,
    copies_per_batch,
    is_fasttree_estimator,
    resolve_listwise_task,
)
from .._evaluation.scoring import count_listwise_rows, make_listwise_scorer, make_scorer
from .._model.tree_model import TreeModel
from .._parameters import check_integer, draw_seeds
from .._pickling import is_fasttree_class, pickled_by_name
from ..metrics._inputs import check_rows

_MAX_REPEATS = 10_000


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class PermutationImportance(PrintedResult):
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

    def _sections(self) -> list[Section]:
        means, stds = self.importances_mean, self.importances_std
        listed = np.argsort(-means, kind="stable")[:MAX_PRINTED_ROWS]
        cells = format_aligned(np.column_stack([means, stds])[listed].ravel())
        names = [format_name(self.features[i]) for i in listed]
        rows = zip(names, cells[::2], cells[1::2], strict=True)
        title = (
            f"How much worse {format_name(self.metric)} gets, from {format_number(self.score)}, "
            f"over {format_count(self.importances.shape[1], 'shuffle')} of each feature."
        )
        sections: list[Section] = [title, TextTable([["feature", "mean", "std"], *rows])]
        if rest := len(means) - len(listed):
            sections.append(f"And {rest:,} more, none higher; to_dict() has them all.")
        return sections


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
    groups: Any = None,
    task: ScoredTask = "auto",
    random_state: Any = None,
) -> PermutationImportance:
    """Measure how much a model relies on each column, by shuffling it and scoring again.

    Parameters
    ----------
    model : fitted model, or function
        As for `evaluate`. It is given tables of the same type as ``X``, often several shuffled
        copies at once, so its prediction for a row must not depend on the other rows.
    X : table
        Preferably rows that the model was not fitted to.
    y : array-like of shape (n_rows,), or (n_rows, n_outputs) in regression
    metric : str or function, optional
        A score in `fasttree.metrics`, or its name; by default ``"accuracy"``, ``"r2"``, ``"ndcg"``
        or ``"concordance_index"``. Any other ``metric(y, predicted)`` must be higher for better
        predictions.
    features : list or dict, optional
        The columns to shuffle; all by default. A dict names groups of columns to shuffle together.
    n_repeats : int, default=5
    sample_weight : array-like of shape (n_rows,), optional
        Weights the metric. Rows of zero weight are not shuffled.
    groups : array-like of shape (n_rows,), optional
        In ranking, the id of each row's query. A function as ``metric`` gets it as a keyword.
    task : {"auto", "classification", "regression", "ranking", "survival"}, default="auto"
    random_state : int or RandomState, optional

    Returns
    -------
    PermutationImportance

    Examples
    --------
    >>> X = {"used": np.arange(50.0), "unused": np.arange(50.0)}
    >>> result = permutation_importance(lambda X: X["used"] / 2, X, X["used"] / 2, random_state=0)
    >>> result.to_dict()["unused"]
    0.0
    """
    listwise = resolve_listwise_task(model, task, groups)
    adapter, table = ModelAdapter.of(model, "auto" if listwise else task), make_replacer(X)
    seeds = draw_seeds(random_state, check_integer("n_repeats", n_repeats, 1, _MAX_REPEATS))
    sets = _read_groups(features, table)
    check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
    n_rows, weights = (
        count_listwise_rows(listwise, y, sample_weight)
        if listwise
        else check_rows(y, sample_weight)
    )
    if table.n_rows != n_rows:
        raise ValueError(f"X has {table.n_rows} rows, but y has {n_rows}")
    if listwise:
        rows = X, y, groups, sample_weight
        scorer, predictions = make_listwise_scorer(listwise, adapter, metric, rows, n_rows)
    else:
        scorer, predictions = make_scorer(adapter, metric, X, y, sample_weight, n_rows)
    score = scorer.score(predictions)
    if not np.isfinite(score):
        raise ValueError(f"{scorer.name} is undefined on these rows; choose another metric")

    is_used = _find_used_columns(model, table)
    shuffled = [(i, indices) for i, indices in enumerate(sets.values()) if is_used[indices].any()]
    orders = _permutations(weights, n_rows, seeds)
    jobs = (
        (i, repeat, group, order) for repeat, order in enumerate(orders) for i, group in shuffled
    )
    batch_size = copies_per_batch(n_rows, max(table.n_columns, predictions[0:1].size))
    importances = np.zeros((len(sets), len(seeds)))
    while batch := list(islice(jobs, batch_size)):
        copies = _permuted_copies(table, [(indices, order) for _, _, indices, order in batch])
        parts = np.split(call_model(scorer.predict, copies, len(batch) * n_rows), len(batch))
        for (i, repeat, _, _), part in zip(batch, parts, strict=True):
            importances[i, repeat] = scorer.degradation(score, scorer.score(part))
    return PermutationImportance(tuple(sets), importances, scorer.name, score)


def _read_groups(features: Any, table: ColumnReplacer) -> dict[Hashable, list[int]]:
    def find(columns: Any) -> list[int]:
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [columns]
        return list(map(table.find, columns))

    if isinstance(features, Mapping):
        groups = {name: find(columns) for name, columns in features.items()}
    else:
        indices = range(table.n_columns) if features is None else find(features)
        groups = {table.name(index): [index] for index in indices}
    if not (groups and all(groups.values())):
        raise ValueError("features, and each group in it, must name at least one column")
    return groups


def _find_used_columns(model: Any, table: ColumnReplacer) -> NDArray[np.bool_]:
    """The columns that can change a prediction: for fasttree's tree models, those split on."""
    # A user's subclass may override `predict`, and read any column.
    is_builtin = is_fasttree_estimator(model) and is_fasttree_class(type(model))
    if not (is_builtin and isinstance(fitted := getattr(model, "_model", None), TreeModel)):
        return np.ones(table.n_columns, bool)
    schema = fitted.schema
    if schema.needs_offset:  # a booster's `init_` may read any column
        return np.ones(table.n_columns, bool)
    is_used = schema.find_needed_columns(fitted.find_used_features())
    is_used[schema.offset_columns] = True
    indices = np.flatnonzero(is_used).tolist()
    if schema.names is not None and table.names is not None:
        used = set(map(schema.name, indices))
        return np.array([schema.own_name(name) in used for name in table.names])
    return np.isin(np.arange(table.n_columns), indices)


def _permutations(
    weights: NDArray[np.float64] | None, n_rows: int, seeds: list[int]
) -> Iterator[NDArray[np.intp]]:
    """One permutation per seed. All columns share them, so no result depends on the others."""
    has_weight = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    for seed in seeds:
        order = np.arange(n_rows)
        order[has_weight] = make_random_state(seed).permutation(has_weight)
        yield order


def _permuted_copies(
    table: ColumnReplacer, shuffles: list[tuple[list[int], NDArray[np.intp]]]
) -> Any:
    """Concatenated copies of the table, each with some columns permuted."""
    rows = np.tile(np.arange(table.n_rows), (len(shuffles), 1))
    source_rows = {index: rows.copy() for index in {p for indices, _ in shuffles for p in indices}}
    for copy, (indices, order) in enumerate(shuffles):
        for index in indices:
            source_rows[index][copy] = order
    return table.take(rows.ravel(), {index: block.ravel() for index, block in source_rows.items()})
