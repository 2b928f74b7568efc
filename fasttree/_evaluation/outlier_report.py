"""The report of an outlier detector, on rows whose outliers are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import metrics
from .._data.targets import read_labels
from ..metrics._inputs import check_rows, weighted_mean
from .formatting import Section, format_count
from .listwise_report import score_table
from .model_adapter import is_fasttree_estimator
from .report import Report


@dataclass(frozen=True, eq=False, repr=False)
class OutlierReport(Report):
    """A `Report` of ``roc_auc``, ``average_precision``, ``precision`` and ``recall``.

    The first two judge the order of the scores, and the others the rows that ``predict`` flags. The
    baseline flags as many rows at random.

    Attributes
    ----------
    n_outliers, n_flagged : int
        The true outliers, and the predicted ones.
    """

    n_outliers: int
    n_flagged: int

    def _sections(self) -> list[Section]:
        counts = f"{format_count(self.n_rows, 'row')}, {format_count(self.n_outliers, 'outlier')}"
        title = f"{counts}, {self.n_flagged:,} flagged. The baseline flags rows at random."
        return [title, score_table(self, {})]


def is_outlier_detector(model: Any) -> bool:
    """Whether it is fasttree's isolation forest."""
    return is_fasttree_estimator(model) and hasattr(model, "score_samples")


def outlier_report(model: Any, X: Any, y: Any, sample_weight: Any = None) -> OutlierReport:
    """``y`` marks an outlier with True or 1 among False or 0, or with -1 among 1."""
    margins = model.decision_function(X)
    n_rows, weights = check_rows(y, sample_weight, X=margins)
    is_outlier, is_flagged = _read_outliers(y, n_rows), margins < 0
    rate, flag_rate, both = (
        float(weighted_mean(each, weights))
        for each in (is_outlier, is_flagged, is_outlier & is_flagged)
    )
    if rate in (0, 1):
        raise ValueError("y must have both outliers and other rows, with a weight")
    scores = {
        "roc_auc": metrics.roc_auc(is_outlier, -margins, sample_weight=weights),
        "average_precision": metrics.average_precision(is_outlier, -margins, sample_weight=weights),
        "precision": both / flag_rate if flag_rate else np.nan,
        "recall": both / rate,
    }
    baseline = dict(zip(scores, (0.5, rate, rate, flag_rate), strict=True))
    return OutlierReport(n_rows, scores, baseline, int(is_outlier.sum()), int(is_flagged.sum()))


def _read_outliers(y: Any, n_rows: int) -> NDArray[np.bool_]:
    classes, codes = read_labels(y, n_rows)
    labels = set(classes.tolist())
    if not (labels <= {0, 1} or labels <= {-1, 1}):
        raise ValueError(
            "y must mark each outlier with True or 1 among False or 0, or with -1 among 1; it "
            f"holds {classes[:5].tolist()}"
        )
    return np.asarray(classes[codes] == (-1 if -1 in labels else 1))
