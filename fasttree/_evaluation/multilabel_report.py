"""The report of several labels: one of each label, and their means."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.multilabel import MultiLabel, naming_label, split_columns
from .._pickling import pickled_by_name
from ..metrics._inputs import mean_of_defined, weighted_mean
from .formatting import (
    MAX_PRINTED_ROWS,
    Section,
    TextTable,
    format_count,
    format_name,
    format_score,
)
from .model_adapter import is_fasttree_estimator
from .offset_baseline import OffsetBaseline
from .report import ClassificationReport, Report, classification_report

_MEAN_SCORES = "precision", "recall", "roc_auc", "log_loss"


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class MultiLabelReport(Report):
    """A `Report` of several labels.

    ``accuracy`` is the fraction of rows with every label right, and ``hamming_loss`` the fraction
    of labels that are wrong. The other scores are means over the labels that vary and define them.

    Attributes
    ----------
    per_label : dict
        From each label's name, or its position, to its `ClassificationReport`.
    """

    per_label: dict[Hashable, ClassificationReport]

    def to_dict(self) -> dict[str, Any]:
        """Give the numbers in types that JSON takes, with None for NaN.

        Returns
        -------
        dict
        """
        per_label = {str(name): report.to_dict() for name, report in self.per_label.items()}
        return super().to_dict() | {"per_label": per_label}

    def _sections(self) -> list[Section]:
        title = (
            f"{format_count(self.n_rows, 'row')}, {len(self.per_label):,} labels. "
            "accuracy counts the rows whose labels are all right."
        )
        overall = [["", "model", "baseline"]]
        for name, score in self.scores.items():
            scope = " (mean)" if name in _MEAN_SCORES else ""
            overall.append([name + scope, format_score(score), format_score(self.baseline[name])])
        names = [name for name in self.scores if name != "hamming_loss"]
        by_label = [
            [format_name(label), *(format_score(report[name]) for name in names)]
            for label, report in list(self.per_label.items())[:MAX_PRINTED_ROWS]
        ]
        sections: list[Section] = [title, TextTable(overall)]
        if len(by_label) < len(self.per_label):
            sections.append(f"The first {len(by_label)} labels; per_label has them all.")
        return [*sections, TextTable([["label", *names], *by_label])]


def evaluate_labels(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, n_rows: int
) -> MultiLabelReport:
    """Evaluate any library's model that has a list as its ``classes_``."""
    multilabel = model._get_multilabel() if is_fasttree_estimator(model) else None
    multilabel = multilabel or MultiLabel(list(map(np.asarray, model.classes_)))
    keywords = {} if offset is None else {"offset": offset}
    predicted = split_columns(model.predict(X, **keywords), n_rows)[0]
    probabilities = model.predict_proba(X, **keywords) if hasattr(model, "predict_proba") else None
    if isinstance(probabilities, np.ndarray) and probabilities.ndim == 2:  # of each second class
        probabilities = multilabel.probabilities(probabilities)
    offsets = OffsetBaseline.of(model, X, offset)
    columns = multilabel.columns_of(y, n_rows)
    return multilabel_report(multilabel, columns, predicted, probabilities, sample_weight, offsets)


def multilabel_report(
    multilabel: MultiLabel,
    y: list[Any],
    predicted: list[Any],
    probabilities: list[Any] | None,
    sample_weight: Any = None,
    offsets: OffsetBaseline | None = None,
) -> MultiLabelReport:
    """The report of predictions from anywhere. Each list has an item for each label."""
    per_label = {}
    for i, classes in enumerate(multilabel.classes):
        own = None if probabilities is None else probabilities[i]
        own_offsets = offsets and replace(offsets, offsets=offsets.offsets[:, i : i + 1])
        with naming_label(multilabel.name(i)):
            per_label[multilabel.name(i)] = classification_report(
                y[i], predicted[i], own, classes, sample_weight, own_offsets
            )
    reports = list(per_label.values())
    labels, varying = [each._labels for each in reports], [r for r in reports if len(r.classes) > 1]
    is_right = [each.y_true == each.y_pred for each in labels]
    is_majority = [each.y_true == each.support.argmax() for each in labels]
    scores, baseline = (
        {"accuracy": float(weighted_mean(np.all(hits, axis=0), labels[0].weights))}
        for hits in (is_right, is_majority)
    )
    scores["hamming_loss"] = 1 - mean_of_defined([each["accuracy"] for each in reports])
    baseline["hamming_loss"] = 1 - mean_of_defined([each.baseline["accuracy"] for each in reports])
    for name in filter(reports[0].scores.__contains__, _MEAN_SCORES):
        scores[name] = mean_of_defined([each[name] for each in varying])
        baseline[name] = mean_of_defined([each.baseline[name] for each in varying])
    return MultiLabelReport(reports[0].n_rows, scores, baseline, per_label)
