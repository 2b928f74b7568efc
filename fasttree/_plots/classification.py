"""ROC curves and confusion matrices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._evaluation.report import ClassificationReport
from .._export.node_summary import label_at
from .._export.style import BACKGROUND, GREY, PALETTE, TEXT, colour
from ..metrics import ConfusionMatrix, RocCurve
from .canvas import Axes, get_axes, safe_label, set_fonts

_INCHES_PER_CHARACTER = 0.085


def draw_roc(result: Any, ax: Axes | None) -> Axes:
    """See `fasttree.plots.roc`."""
    named = [("", result)]
    if isinstance(result, Mapping):
        named = [(safe_label(name, 24), each) for name, each in result.items()]
    curves = [
        (", ".join(filter(None, (name, label))), curve)
        for name, each in named
        for label, curve in _get_curves(each).items()
    ]
    if not curves:
        raise ValueError("result has no ROC curve; one needs probabilities, and two classes in y")
    is_crowded = len(curves) > 4
    ax = get_axes(ax, (7.6 if is_crowded else 4.8, 4.6))
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    n_drawn = len(ax.get_legend_handles_labels()[0])
    for i, (name, curve) in enumerate(curves, n_drawn):
        label = f"{name} (AUC {curve.auc:.3f})" if name else f"AUC {curve.auc:.3f}"
        ax.plot(curve.false_positive_rate, curve.true_positive_rate, color=colour(i), label=label)
    ax.set(xlabel="false positive rate", ylabel="true positive rate")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    beside: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (1, 0)}
    ax.legend(frameon=False, fontsize="small", **beside if is_crowded else {"loc": "lower right"})
    return set_fonts(ax)


def _get_curves(result: Any) -> dict[str, RocCurve]:
    """The curves by class label, which is empty if there is only one to draw."""
    if isinstance(result, RocCurve):
        return {"": result}
    report = _as_report(result, "metrics.roc_curve")
    curves = report.roc_curves
    if report.positive in curves:
        return {"": curves[report.positive]}
    by_size = (label_at(report.classes, i) for i in np.argsort(-report.per_class["rows"]))
    largest = [label for label in by_size if label in curves][: len(PALETTE)]
    return {safe_label(label, 24): curve for label, curve in curves.items() if label in largest}


def _as_report(result: Any, other_source: str) -> ClassificationReport:
    if not isinstance(result, ClassificationReport):
        raise TypeError(
            f"result must come from fasttree.evaluate of a classifier, or fasttree.{other_source}; "
            f"got {type(result).__name__}"
        )
    return result


def draw_confusion_matrix(result: Any, max_classes: int, ax: Axes | None) -> Axes:
    """See `fasttree.plots.confusion_matrix`."""
    if not isinstance(result, ConfusionMatrix):
        result = _as_report(result, "metrics.confusion_matrix").confusion_matrix
    names, counts = _merge_smallest(result, max_classes)
    totals = counts.sum(axis=1, keepdims=True)
    fractions = counts / np.where(totals, totals, 1)
    cell_texts = [f"{n:,.0f}" if n >= 100 or n % 1 == 0 else f"{n:.3g}" for n in counts.flat]

    cell = max(2.4 / len(names), 0.12 + _INCHES_PER_CHARACTER * max(map(len, cell_texts)))
    label = _INCHES_PER_CHARACTER * max(map(len, names))
    is_rotated = 1.6 * label > cell  # wide characters must fit too
    side = cell * len(names) + 0.7
    ax = get_axes(ax, (side + 1.3 * label + 0.3, side + (1.3 * label if is_rotated else 0.2)))
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), text in zip(np.ndindex(counts.shape), cell_texts, strict=True):
        if counts[row, column] or len(names) <= 5:
            text_colour = BACKGROUND if fractions[row, column] > 0.6 else TEXT
            ax.text(column, row, text, color=text_colour, ha="center", va="center", fontsize=9)
    ax.set_xticks(range(len(names)), names, rotation=90 if is_rotated else 0)
    ax.set_yticks(range(len(names)), names)
    is_merged = len(result.classes) > max_classes
    note = "\n(mistakes among the others are in the last cell)" if is_merged else ""
    ax.set(xlabel=f"predicted{note}", ylabel="true")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return set_fonts(ax)


def _merge_smallest(matrix: ConfusionMatrix, max_classes: int) -> tuple[list[str], NDArray[Any]]:
    """Names and counts of at most this many classes, the last standing for all the rest."""
    counts, n_classes = matrix.counts, len(matrix.classes)
    n_kept = n_classes if n_classes <= max_classes else max_classes - 1
    kept, rest = np.split(np.argsort(-counts.sum(axis=1), kind="stable"), [n_kept])
    kept = np.sort(kept)
    names = [safe_label(label_at(matrix.classes, i), 24) for i in kept]
    if len(rest):
        names.append(f"({len(rest):,} others)")
        for _ in range(2):  # the rows, and then the columns
            counts = np.vstack([counts[kept], counts[rest].sum(axis=0)]).T
    return names, counts
