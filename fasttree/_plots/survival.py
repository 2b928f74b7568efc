"""Survival curves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.targets import check_index_alignment
from .._evaluation.model_adapter import find_listwise_task
from .._export.style import GREY, PALETTE, colour
from ..metrics._inputs import read_named_labels
from .canvas import Axes, get_axes, safe_label, set_fonts

_MAX_STEPS, _MAX_BACKGROUND_CURVES = 500, 100
_ROWS_PER_BATCH = 4096


def draw_survival(model: Any, X: Any, by: Any, offset: Any, ax: Axes | None) -> Axes:
    """See `fasttree.plots.survival`."""
    if find_listwise_task(model) != "survival":
        raise TypeError(f"model must be a GradientBoostingSurvival; got {type(model).__name__}")
    check_index_alignment(X, by=by)
    baseline, risks = model._get_baseline(), model.predict(X, offset=offset)
    if not len(risks):
        raise ValueError("X has no rows")
    times = np.append(0, _thin(baseline.times, _MAX_STEPS))
    is_crowded = by is None and len(risks) > len(PALETTE)
    if by is not None:
        names, labels = read_named_labels(by, "by", len(risks))
        if len(names) > len(PALETTE):
            raise ValueError(f"by has {len(names):,} values; a plot has room for {len(PALETTE)}")
        parts = [(safe_label(name, 24), risks[labels == i]) for i, name in enumerate(names)]
    elif is_crowded:
        parts = [(f"mean of {len(risks):,} rows", risks)]
    else:
        parts = [(f"row {i}", risks[i : i + 1]) for i in range(len(risks))]

    ax = get_axes(ax)
    if is_crowded:
        curves = baseline.survival(_thin(np.sort(risks), _MAX_BACKGROUND_CURVES), times)
        ax.step(times, curves.T, where="post", color=GREY, linewidth=0.5, alpha=0.4)
    for i, (name, own) in enumerate(parts, len(ax.get_legend_handles_labels()[0])):
        batches = np.array_split(own, 1 + len(own) // _ROWS_PER_BATCH)
        mean = sum(baseline.survival(batch, times).sum(axis=0) for batch in batches) / len(own)
        ax.step(times, mean, where="post", color=colour(i), label=name)
    ax.set(xlabel="time", ylabel="probability of survival", ylim=(-0.01, 1.01))
    ax.legend(edgecolor="none", framealpha=1, fontsize="small")
    return set_fonts(ax)


def _thin(values: NDArray[np.float64], limit: int) -> NDArray[np.float64]:
    """Evenly spaced ones, with the first and the last."""
    places = np.linspace(0, len(values) - 1, min(len(values), limit))
    return values.take(places.round().astype(np.intp))
