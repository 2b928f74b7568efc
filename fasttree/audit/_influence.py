"""Indirect influence, by gradient feature auditing (Adler et al., 2016)."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.unseen_categories import warn_once_per_column
from .._data.targets import check_index_alignment, read_columns
from .._evaluation.model_adapter import ModelAdapter, Task, call_model, copies_per_batch
from .._evaluation.scoring import Scorer, make_scorer
from .._export.conditions import printable
from .._parameters import check_integer, check_quantiles, resolve_seed
from .._pickling import pickled_by_name
from ._encoding import FeatureSpace
from ._repair import Repair, obscure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TENTHS = np.arange(11) / 10


@pickled_by_name
@dataclass(frozen=True, repr=False, eq=False)
class IndirectInfluence:
    """What `indirect_influence` found. It prints as a table.

    Attributes
    ----------
    influence : dict
        For each feature, the drop in score when it is fully obscured, largest first.
    scores : dict
        For each feature, the score at each of ``levels``.
    levels : ndarray
        From 0, the table as it is, to 1.
    baseline : float
        The score at level 0.
    metric : str
        The name of the score.
    ignored : list
        The columns that were neither audited nor changed.
    """

    influence: dict[Hashable, float]
    scores: dict[Hashable, NDArray[np.float64]]
    levels: NDArray[np.float64]
    baseline: float
    metric: str
    ignored: list[Hashable]

    def plot(self, ax: "Axes | None" = None, *, max_features: int = 8) -> "Axes":
        """Draw the score against the repair level, with a line for each feature.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        max_features : int, default=8
            How many of the most influential to name. The other lines are grey.

        Returns
        -------
        matplotlib Axes
        """
        from .._plots.inspection import draw_influence

        return draw_influence(self, check_integer("max_features", max_features, 1), ax)

    def __repr__(self) -> str:
        names = list(map(printable, self.influence))
        width = max(map(len, ["feature", *names]))
        lines = [f"{self.metric} {self.baseline:.3f}", f"{'feature':<{width}}  influence  obscured"]
        for name, (feature, drop) in zip(names, self.influence.items(), strict=True):
            lines.append(f"{name:<{width}}  {drop:z9.3f}  {self.scores[feature][-1]:z8.3f}")
        if self.ignored:
            lines.append(f"not audited: {', '.join(map(printable, self.ignored))}")
        return "\n".join(lines)


@warn_once_per_column()
def indirect_influence(
    predict: Callable[[Any], Any],
    X: Any,
    y: Any,
    *,
    features: Any = None,
    levels: Any = None,
    metric: str | Callable[..., float] | None = None,
    task: Task = "auto",
    categorical_features: Any = None,
    random_state: "int | np.random.RandomState | None" = 0,
) -> IndirectInfluence:
    """Measure how much a model relies on each feature, directly or through its proxies.

    A feature is obscured by making it constant, and changing each other column until it has the
    same distribution whatever that feature was. The model is then scored again, not refitted.

    Parameters
    ----------
    predict : callable
        Takes a table of the type of ``X``, and returns labels, probabilities or values. It is
        often given several versions of ``X`` at once, concatenated.
    X : table
        Rows that the model was not fitted to. It must have every column to be audited, even one
        that ``predict`` does not read.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
    features : list of names or positions, optional
        Those to audit; by default all.
    levels : array-like of float, optional
        How far to go, from 0 to 1; by default in tenths. Both ends are always included.
    metric : str or function, optional
        A score in `fasttree.metrics`, or its name; by default ``"balanced_accuracy"`` or ``"r2"``.
        Any other ``metric(y, predicted)`` must be higher for better predictions.
    task : {"auto", "classification", "regression"}, default="auto"
    categorical_features : list of names, positions or booleans, optional
        Columns to read as categories, as in ``fit``.
    random_state : int, RandomState or None, default=0
        Seeds the choice among rows that could equally be changed.

    Returns
    -------
    IndirectInfluence

    Examples
    --------
    The function reads only the height, which is a proxy for the age.

    >>> import fasttree as ft
    >>> X = {"age": [8, 30] * 50, "height": [130, 170] * 50, "eyes": [2] * 100}
    >>> is_tall = lambda table: [height > 150 for height in table["height"]]
    >>> ft.audit.indirect_influence(is_tall, X, [False, True] * 50).influence
    {'age': 0.5, 'height': 0.5, 'eyes': 0.0}
    """
    steps = np.union1d(check_quantiles("levels", _TENTHS if levels is None else levels), [0, 1])
    adapter, seed = ModelAdapter.of(predict, task), resolve_seed(random_state, needed=True)
    check_index_alignment(X, y=y)
    space = FeatureSpace(X, categorical_features)
    read_columns(y, "y", space.n_rows)
    audited = _choose_axes(space, features)

    if metric is None:
        task = adapter.infer_task(y, call_model(adapter.predict, space.copy(), space.n_rows))
        metric = "r2" if task == "regression" else "balanced_accuracy"
    scorer, predictions = make_scorer(adapter, metric, space.copy(), y, None, space.n_rows)
    baseline, scores, drops = scorer.score(predictions), {}, {}
    if not np.isfinite(baseline):
        raise ValueError(
            f"{scorer.name} is undefined on these rows, so influence cannot be measured"
        )
    for axis in audited:
        column_index = space.axes[axis].column_index
        repairs = obscure(space.axes, axis, np.random.default_rng([seed, column_index]))
        name = space.schema.name(column_index)
        scores[name] = np.array([baseline, *_score_levels(scorer, space, repairs, steps[1:])])
        drops[name] = scorer.degradation(baseline, scores[name][-1])
    ranked = sorted(drops, key=lambda name: -drops[name])
    influence = {name: float(drops[name]) for name in ranked}
    scores = {name: scores[name] for name in ranked}
    return IndirectInfluence(influence, scores, steps, float(baseline), scorer.name, space.ignored)


def _choose_axes(space: FeatureSpace, features: Any) -> list[int]:
    if features is None:
        return list(range(len(space.axes)))
    if isinstance(features, str) or not hasattr(features, "__len__") or not len(features):
        raise ValueError(f"features must be a list of names or positions; got {features!r}")
    return sorted(set(map(space.find, features)))


def _score_levels(
    scorer: Scorer, space: FeatureSpace, repairs: list[Repair], levels: NDArray[np.float64]
) -> Iterator[float]:
    """The score at each level. Levels of a small table are batched, as each call has overhead."""
    step = copies_per_batch(space.n_rows, len(space.schema.features))
    for start in range(0, len(levels), step):
        batch = levels[start : start + step]
        points = np.stack([repair.at(batch).ravel() for repair in repairs]).T
        table = space.table(points, np.tile(np.arange(space.n_rows), len(batch)))
        predictions = call_model(scorer.predict, table, len(points))
        yield from map(scorer.score, np.split(predictions, len(batch)))
