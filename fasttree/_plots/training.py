"""Plots of the pruning path and of the boosting history."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._evaluation.model_adapter import is_fasttree_estimator
from .._export.style import MUTED_TEXT, colour
from .._parameters import check_choice
from .canvas import Axes, get_axes, set_fonts

_MAX_SCORED_TREES = 60
_MAX_DECADES = 5  # of alpha; smaller ones are drawn next to zero


def draw_pruning_path(model: Any, X: Any, y: Any, sample_weight: Any, ax: Axes | None) -> Axes:
    """See `fasttree.plots.pruning_path`."""
    if not (is_fasttree_estimator(model) and hasattr(model, "prune_cost_complexity")):
        raise TypeError(f"model must be a single fasttree tree; got {type(model).__name__}")
    if (X is None) != (y is None) or (X is None and sample_weight is not None):
        raise ValueError("give both X and y, or neither and no sample_weight")
    path = model.cost_complexity_pruning_path()
    alphas, largest = path.ccp_alphas, path.ccp_alphas[-1] or 1.0
    last = int(np.ceil(np.log10(largest)))
    first = max(int(np.log10(alphas[alphas > 0].min(initial=largest)) // 1), last - _MAX_DECADES)
    ticks = np.append(0, 10.0 ** np.arange(first, last + 1))

    if X is None:
        ax = get_axes(ax)
        impurities = np.append(path.impurities, path.impurities[-1])
        ax.step(np.append(alphas, ticks[-1]), impurities, where="post", color=colour(0))
        ax.set_ylabel("impurity of the leaves")
    else:
        ax = _draw_scores(model, _choose_alphas(alphas, ticks[1]), (X, y, sample_weight), ax)
    top = ax.twiny()
    for side, name in ((ax, "ccp_alpha"), (top, "leaves")):
        side.set_xscale("symlog", linthresh=ticks[1], linscale=1)
        side.set(xlabel=name, xticks=ticks, xlim=(-ticks[1] / 5, ticks[-1] * 1.25))
    top.set_xticklabels([f"{model.prune_cost_complexity(a).get_n_leaves():,}" for a in ticks])
    set_fonts(top)
    return set_fonts(ax)


def _choose_alphas(alphas: NDArray[np.float64], min_alpha: float) -> NDArray[np.float64]:
    """Every alpha or, if there are many, some that are evenly spaced on the log axis."""
    alphas = np.unique(alphas)
    if len(alphas) <= _MAX_SCORED_TREES:
        return alphas
    targets = np.geomspace(min_alpha, alphas[-1], _MAX_SCORED_TREES - 1)
    return np.unique(np.append(0, alphas[np.searchsorted(alphas, targets, side="right") - 1]))


def _draw_scores(model: Any, alphas: NDArray[np.float64], rows: Any, ax: Axes | None) -> Axes:
    scores = np.array([model.prune_cost_complexity(alpha).score(*rows) for alpha in alphas])
    best = np.flatnonzero(scores == scores.max())[-1]  # the smallest tree among ties
    n_leaves = model.prune_cost_complexity(alphas[best]).get_n_leaves()
    # The fewest digits that still select the same tree.
    rounded = (float(f"{alphas[best] * (1 + 10.0**-n):.{n + 1}g}") for n in range(2, 16))
    same = (a for a in rounded if model.prune_cost_complexity(a).get_n_leaves() == n_leaves)
    label = f"ccp_alpha={next(same, alphas[best])}\nleaves: {n_leaves:,}"
    ax = get_axes(ax)
    ax.step(alphas, scores, ".-", where="post", color=colour(0))
    ax.plot(alphas[best], scores[best], "o", color=colour(1), label=label)
    ax.set_ylabel("accuracy" if hasattr(model, "classes_") else "R²")
    ax.legend(title="best", frameon=False, fontsize="small")
    return ax


def draw_history(model: Any, metric: str | None, ax: Axes | None) -> Axes:
    """See `fasttree.plots.history`."""
    if is_estimator := is_fasttree_estimator(model):
        model._check_is_fitted()
    if is_estimator and hasattr(model, "train_loss_"):
        (quantity, curves), n_kept = _boosting_curves(model, metric), model.n_iter_
    elif is_estimator and hasattr(model, "estimator_errors_"):
        check_choice("metric", metric, (None,))
        curves = {"training": model.estimator_errors_}
        quantity, n_kept = "weighted error of the round's tree", len(model.estimator_errors_)
    else:
        raise TypeError(
            f"model must be fasttree's gradient boosting or AdaBoost; got {type(model).__name__}"
        )
    ax = get_axes(ax)
    for i, (name, values) in enumerate(curves.items()):
        if len(values):
            style = "o" if len(values) == 1 else "-"
            ax.plot(np.arange(len(values)) + 1, values, style, color=colour(i), label=name)
    if n_kept < max(map(len, curves.values())):
        ax.axvline(n_kept, color=MUTED_TEXT, linestyle=":", label=f"rounds kept: {n_kept:,}")
    ax.set(xlabel="round", ylabel=quantity)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(edgecolor="none", framealpha=1, fontsize="small")
    return set_fonts(ax)


def _boosting_curves(model: Any, metric: str | None) -> tuple[str, dict[str, Any]]:
    """The label of the axis, and the values by round of each curve. Training has only a loss."""
    sets = model.validation_history_
    known = list(sets[0]) if sets else ["loss"]
    name = known[-1] if metric is None else check_choice("metric", metric, known)
    curves = {"training": model.train_loss_ if name == "loss" else ()}
    for i, by_metric in enumerate(sets):
        curves["validation" if len(sets) == 1 else f"validation {i}"] = by_metric[name]
    return "mean loss" if name == "loss" else name, curves
