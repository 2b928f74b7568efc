"""Plots of feature importances, partial dependence and indirect influence."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._evaluation.formatting import format_value
from .._evaluation.model_adapter import is_fasttree_estimator
from .._explain.partial_dependence import PartialDependence
from .._explain.permutation_importance import PermutationImportance
from .._export.conditions import column_name
from .._export.node_summary import label_at
from .._export.style import GREY, MUTED_TEXT, TEXT, colour
from ..metrics._inputs import find_class
from .canvas import Axes, get_axes, safe_label, set_fonts

if TYPE_CHECKING:
    from ..audit import IndirectInfluence

_MAX_OUTPUTS, _MAX_ICE_CURVES, _MAX_CATEGORIES, _MAX_NUMERIC_TICKS = 6, 100, 100, 10
_INCHES_PER_ROW, _INCHES_PER_CHARACTER = 0.24, 0.1
_SECONDS_PER_DAY = 86_400


def draw_importances(source: Any, max_features: int, ax: Axes | None) -> Axes:
    """See `fasttree.plots.importances`."""
    names, values, stds, quantity = _read_importances(source)
    order = np.argsort(-values, kind="stable")[:max_features]
    if len(order) < len(values):
        quantity += f"\n(the top {len(order)} of {len(values):,} columns)"
    ax = _axes_with_rows(ax, [safe_label(names[i]) for i in order])
    errors = None if stds is None else stds[order]
    ax.barh(range(len(order)), values[order], 0.7, xerr=errors, color=colour(0), ecolor=TEXT)
    ax.axvline(0, color=MUTED_TEXT, linewidth=0.8)
    ax.set_xlabel(quantity)
    return set_fonts(ax)


def _read_importances(source: Any) -> tuple[list[Any], NDArray[Any], NDArray[Any] | None, str]:
    """The names, their values, any standard deviations, and what the values are."""
    if isinstance(source, PermutationImportance):
        quantity = f"worsening of {safe_label(source.metric)} when shuffled"
        return list(source.features), source.importances_mean, source.importances_std, quantity
    if is_fasttree_estimator(source):
        values = source.feature_importances_
        names = [column_name(source._schema, i) for i in range(len(values))]
        return names, values, None, "fraction of the splits' gain"
    if not isinstance(source, Mapping):
        raise TypeError(
            "source must be a fasttree model, the result of permutation_importance, or a dict "
            f"from name to number; got {type(source).__name__}"
        )
    values = np.array(list(source.values()))
    if not (values.ndim == 1 and values.size and values.dtype.kind in "iuf"):
        raise ValueError("source must map one name or more to a number each")
    if not (finite := np.isfinite(values)).all():
        raise ValueError(f"the importance of {list(source)[finite.argmin()]!r} is not finite")
    return list(source), values.astype(float), None, "importance"


def draw_partial_dependence(result: Any, output: Any, ax: Axes | None) -> Axes:
    """See `fasttree.plots.partial_dependence`."""
    if not isinstance(result, PartialDependence):
        raise TypeError(
            f"result must come from fasttree.partial_dependence; got {type(result).__name__}"
        )
    for name, grid in zip(result.features, result.grids, strict=True):
        if grid.dtype == object and len(grid) > _MAX_CATEGORIES:
            raise ValueError(
                f"{name!r} has {len(grid):,} categories, and {_MAX_CATEGORIES} can be drawn; "
                "lower grid_resolution"
            )
    outputs = _choose_outputs(result, output)
    if len(result.grids) == 2:
        return set_fonts(_draw_heatmap(result, outputs[0], ax))
    outputs.sort()
    draw = _draw_categories if result.grids[0].dtype == object else _draw_curves
    ax = draw(result, outputs, ax)
    if len(outputs) > 1:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    elif ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small", loc="best")
    return set_fonts(ax)


def _choose_outputs(result: PartialDependence, output: Any) -> list[int]:
    """The requested output, or else those that vary most, in descending order."""
    classes, n_outputs = result.classes, result.average.shape[-1]
    if output is not None:
        known = np.arange(n_outputs) if classes is None else classes
        try:
            return [find_class(output, known)]
        except ValueError:
            raise ValueError(
                f"output must be one of {known[:20].tolist()}; got {output!r}"
            ) from None
    if classes is not None and n_outputs == 2:
        return [1]
    return list(map(int, result._outputs_by_range()[:_MAX_OUTPUTS]))


def _draw_curves(result: PartialDependence, outputs: list[int], ax: Axes | None) -> Axes:
    """Curves against numbers or times. A missing value is drawn as a horizontal line."""
    name, grid = _axis(result, 0)
    is_missing = np.isnan(grid)
    order = np.flatnonzero(~is_missing)[np.argsort(grid[~is_missing])]
    ax = get_axes(ax)
    for i, output in enumerate(outputs):
        label, values = _line_label(result, outputs, output), result.average[:, output]
        ax.plot(grid[order], values[order], ".-", color=colour(i), label=label, zorder=3)
        for level in values[is_missing][:1]:
            ax.axhline(level, color=colour(i), linestyle="--", linewidth=1)
    if is_missing.any():
        ax.plot([], [], "--", color=MUTED_TEXT, linewidth=1, label="if missing")
    if result.individual is not None and len(outputs) == 1:
        curves = result.individual[:: -(-result.n_rows // _MAX_ICE_CURVES), :, outputs[0]]
        ax.plot(grid[order], curves.T[order], color=GREY, linewidth=0.5, alpha=0.6)
    if grid.dtype.kind == "M":
        ax.tick_params(axis="x", labelrotation=90)
    ax.set(xlabel=name, ylabel=_quantity(result, outputs))
    return ax


def _draw_categories(result: PartialDependence, outputs: list[int], ax: Axes | None) -> Axes:
    name, grid = _axis(result, 0)
    ax = _axes_with_rows(ax, list(map(_tick, grid)))
    for i, output in enumerate(outputs):
        label, values = _line_label(result, outputs, output), result.average[:, output]
        ax.plot(values, range(len(values)), "o", color=colour(i), label=label)
    ax.grid(axis="y", color=GREY, linewidth=0.5)
    ax.set(xlabel=_quantity(result, outputs), ylabel=name)
    return ax


def _draw_heatmap(result: PartialDependence, output: int, ax: Axes | None) -> Axes:
    """A cell for each pair of values. All are of one size, which suits any kind of column."""
    (x_name, x_grid), (y_name, y_grid) = _axis(result, 0), _axis(result, 1)
    x_ticks, y_ticks = _ticks(x_grid), _ticks(y_grid)
    margins = [_INCHES_PER_CHARACTER * max(map(len, t.values())) for t in (y_ticks, x_ticks)]
    sides = np.maximum(_INCHES_PER_ROW * np.array([len(x_ticks), len(y_ticks)]), 3) + margins
    ax = get_axes(ax, (sides[0] + 2, sides[1] + 0.8))
    image = ax.imshow(result.average[..., output].T, origin="lower", aspect="auto", cmap="viridis")
    ax.set_xticks(list(x_ticks), x_ticks.values(), rotation=90)
    ax.set_yticks(list(y_ticks), y_ticks.values())
    ax.set(xlabel=x_name, ylabel=y_name)
    set_fonts(ax.figure.colorbar(image, ax=ax, label=_quantity(result, [output])).ax)
    return ax


def _axes_with_rows(ax: Axes | None, names: list[str]) -> Axes:
    """Axes with a row for each name, from the top down."""
    width = 5 + _INCHES_PER_CHARACTER * max(map(len, names))
    ax = get_axes(ax, (width, max(1.1 + _INCHES_PER_ROW * len(names), 2.4)))
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    return ax


def _axis(result: PartialDependence, axis: int) -> tuple[str, NDArray[Any]]:
    """A feature's name and values. Durations become numbers, in a unit that the name states."""
    feature, grid = result.features[axis], result.grids[axis]
    name = f"x[{feature}]" if isinstance(feature, int) else safe_label(feature)
    if grid.dtype.kind != "m":
        return name, grid
    seconds = grid / np.timedelta64(1, "s")
    if np.any(abs(seconds) > 2 * _SECONDS_PER_DAY):
        return f"{name} (days)", seconds / _SECONDS_PER_DAY
    return f"{name} (seconds)", seconds


def _ticks(grid: NDArray[Any]) -> dict[int, str]:
    """Every category, or some of the numbers; always the last, which may be the missing value."""
    step = 1 if grid.dtype == object else -(-len(grid) // _MAX_NUMERIC_TICKS)
    return {i: _tick(grid[i]) for i in range((len(grid) - 1) % step, len(grid), step)}


def _tick(value: Any) -> str:
    if isinstance(value, np.datetime64) and not np.isnat(value):
        return str(np.datetime_as_string(value, "auto"))
    return safe_label(format_value(value))


def _output_name(result: PartialDependence, output: int) -> str:
    classes = result.classes
    return f"output {output}" if classes is None else safe_label(label_at(classes, output), 20)


def _line_label(result: PartialDependence, outputs: list[int], output: int) -> str | None:
    return _output_name(result, output) if len(outputs) > 1 else None


def _quantity(result: PartialDependence, outputs: list[int]) -> str:
    quantity = "mean prediction" if result.classes is None else "mean probability"
    if len(outputs) > 1 or (result.classes is None and result.average.shape[-1] == 1):
        return quantity
    return f"{quantity} of {_output_name(result, outputs[0])}"


def draw_influence(result: "IndirectInfluence", n_named: int, ax: Axes | None) -> Axes:
    """One line for each feature. They come most influential first; ``n_named`` get a label."""
    ax = get_axes(ax, (7.5, 4.2))
    for rank, (feature, row) in enumerate(result.scores.items()):
        if rank < n_named:
            label = f"{safe_label(feature, 24)}  ({result.influence[feature]:z.3f})"
            ax.plot(result.levels, row, color=colour(rank), label=label, marker="o", markersize=3)
        else:
            label = f"{len(result.scores) - n_named:,} more" if rank == n_named else ""
            ax.plot(result.levels, row, color=GREY, label=label, linewidth=0.8, zorder=1)
    ax.set_xlabel("repair level (0: as given, 1: fully obscured)")
    ax.set_ylabel("R²" if result.metric == "r2" else safe_label(result.metric.replace("_", " ")))
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    ax.legend(title="feature (score lost)", alignment="left", frameon=False, **beside)
    return set_fonts(ax)
