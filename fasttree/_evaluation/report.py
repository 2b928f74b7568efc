"""Evaluation reports: a model's scores beside those of a constant baseline."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.parsing.objects import as_builtin
from .._data.targets import match_classes
from .._export.node_summary import label_at
from .._pickling import pickled_by_name
from ..metrics._classification import ConfusionMatrix, LabelMetrics
from ..metrics._inputs import read_classes, union_classes, weighted_mean
from ..metrics._probabilities import ProbabilityMetrics, RocCurve
from ..metrics._regression import RegressionMetrics
from .batched import BatchedProbabilityMetrics, needs_batches
from .formatting import (
    PrintedResult,
    Section,
    TextTable,
    format_count,
    format_name,
    format_number,
    format_score,
)
from .model_adapter import (
    metric_options,
)
from .model_loss import score_model_loss
from .offset_baseline import OffsetBaseline

_LABEL_SCORES = ("accuracy", "balanced_accuracy", "cohen_kappa", "precision", "recall")
_REGRESSION_SCORES = ("rmse", "mae", "r2", "mape")
_MAX_LISTED_CLASSES = 20
_MAX_CONFUSION_CLASSES = 10


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class Report(PrintedResult):
    """The scores of a model. ``report["accuracy"]`` is ``report.scores["accuracy"]``.

    Attributes
    ----------
    n_rows : int
    scores : dict
        Keyed by the names in `fasttree.metrics`. A score that these rows leave undefined is NaN.
    baseline : dict
        The same scores for the majority class, or the mean, of the rows that were evaluated.
        If the model has an offset, they are for that offset plus a constant.
    """

    n_rows: int
    scores: dict[str, float]
    baseline: dict[str, float]
    _has_offset: bool = field(default=False, kw_only=True)

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def to_dict(self) -> dict[str, Any]:
        """Give the numbers in types that JSON takes, with None for NaN.

        Returns
        -------
        dict
        """
        scores = {name: _json_number(float(score)) for name, score in self.scores.items()}
        baseline = {name: _json_number(float(score)) for name, score in self.baseline.items()}
        return {"n_rows": self.n_rows, "scores": scores, "baseline": baseline}

    def _describe_baseline(self, constant: str) -> str:
        if self._has_offset:
            return "The baseline is the offset plus a constant."
        return f"The baseline always predicts {constant}."


@dataclass(frozen=True, eq=False, repr=False)
class RegressionReport(Report):
    """A `Report` of ``rmse``, ``mae``, ``r2``, ``mape`` and the loss of a fasttree model.

    Attributes
    ----------
    n_zeros : int
        The targets that ``mape`` leaves out.
    loss : str or None
        The score that a fasttree model was fitted to minimize, unless that is the squared error.
        Its baseline is the median or a quantile if the model predicts one.
    """

    n_zeros: int
    loss: str | None = None
    _loss_note: str = field(default="", kw_only=True)

    def _sections(self) -> list[Section]:
        rows = [["", "model", "baseline"]]
        for name, score in self.scores.items():
            to_text = format_score if name == "r2" else format_number
            rows.append([name, to_text(score), to_text(self.baseline[name])])
        title = f"{format_count(self.n_rows, 'row')}. {self._describe_baseline('the mean')}"
        if self.n_zeros:
            title += f" mape leaves out {format_count(self.n_zeros, 'target')} of zero."
        return [f"{title}\n{self._loss_note}".rstrip(), TextTable(rows)]


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationReport(Report):
    """A `Report` of labels and, if the model gives them, probabilities.

    Attributes
    ----------
    classes : ndarray
        Those that are true or predicted, and both of a two-class model's.
    majority : label
        The baseline's prediction. Its probabilities are the class frequencies.
    positive : label or None
        Of two classes, the one that ``precision`` and ``recall`` are for. With more it is None,
        and they are means over the classes.
    per_class : dict of ndarray
        ``rows`` (or their weight), ``precision``, ``recall`` and ``roc_auc``, in that order of
        classes.
    """

    classes: NDArray[Any]
    majority: Any
    positive: Any
    per_class: dict[str, NDArray[Any]]
    _labels: LabelMetrics = field(kw_only=True)
    _probabilities: ProbabilityMetrics | None = field(kw_only=True)  # also None if batched

    @cached_property
    def confusion_matrix(self) -> ConfusionMatrix:
        """The counts of rows by true and predicted class."""
        return self._labels.confusion_matrix()

    @cached_property
    def roc_curves(self) -> dict[Any, RocCurve]:
        """The one-vs-rest curve of each class that has one; empty without probabilities."""
        if (proba := self._probabilities) is None:
            if "roc_auc" in self.scores:
                raise ValueError(
                    "The probabilities were too many to keep, so the report has no ROC curves. "
                    "Evaluate fewer rows, or use fasttree.metrics.roc_curve for one class"
                )
            return {}
        return {label_at(proba.classes, i): proba.roc_curve(i) for i in proba.rankable()}

    def to_dict(self) -> dict[str, Any]:
        """Give the numbers in types that JSON takes, with None for NaN.

        Returns
        -------
        dict
            ``confusions`` lists the cells of the confusion matrix that hold mistakes, the largest
            first, as ``[true, predicted, rows]``.
        """
        classes = list(map(as_builtin, self.classes))
        per_class = {k: list(map(_json_number, v.tolist())) for k, v in self.per_class.items()}
        return super().to_dict() | {
            "majority": as_builtin(self.majority),
            "positive": None if self.positive is None else as_builtin(self.positive),
            "per_class": {"class": classes, **per_class},
            "confusions": [[classes[i], classes[j], n] for i, j, n in self._confusions()],
        }

    def _confusions(self, limit: int | None = None) -> list[tuple[int, int, float]]:
        """The most frequent mistakes. A confusion matrix of very many classes would not fit."""
        labels, size = self._labels, len(self.classes)
        wrong = labels.y_true != labels.y_pred
        if labels.weights is not None:
            wrong &= labels.weights > 0
        cells = labels.y_true[wrong].astype(np.int64) * size + labels.y_pred[wrong]
        cells, indices = np.unique(cells, return_inverse=True)
        sizes = np.bincount(indices, None if labels.weights is None else labels.weights[wrong])
        order = np.argsort(-sizes, kind="stable")[:limit]
        columns = (*np.divmod(cells[order], size), sizes[order])
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _sections(self) -> list[Section]:
        title = (
            f"{format_count(self.n_rows, 'row')}, {format_count(len(self.classes), 'class')}. "
            f"{self._describe_baseline(format_name(self.majority))}"
        )
        scope = " (mean)" if self.positive is None else f" ({format_name(self.positive)})"
        scopes = {"precision": scope, "recall": scope}
        rows = [
            [name + scopes.get(name, ""), *map(format_score, (score, self.baseline[name]))]
            for name, score in self.scores.items()
        ]
        scores = TextTable([["", "model", "baseline"], *rows])
        return [title, scores, *self._class_sections(), *self._confusion_sections()]

    def _class_sections(self) -> list[Section]:
        (_, sizes), *scores = self.per_class.items()
        listed = np.sort(np.argsort(-sizes, kind="stable")[:_MAX_LISTED_CLASSES])
        columns = [map(format_name, self.classes[listed]), map(format_number, sizes[listed])]
        columns += [map(format_score, values[listed]) for _, values in scores]
        rows = zip(*columns, strict=True)
        size = "rows" if self._labels.weights is None else "weight"
        table = TextTable([["class", size, *(name for name, _ in scores)], *rows])
        if len(listed) == len(sizes):
            return [table]
        return [f"The {len(listed)} largest classes; per_class has them all.", table]

    def _confusion_sections(self) -> list[Section]:
        if len(self.classes) <= _MAX_CONFUSION_CLASSES:
            names, counts = list(map(format_name, self.classes)), self.confusion_matrix.counts
            headers = [format_name(name, 72 // len(names) - 2) for name in self.classes]
            if headers != names:  # shortened names could be ambiguous
                headers = [f"({i + 1})" for i in range(len(names))]
                names = list(map("{} {}".format, headers, names))
            rows = [[n, *map(format_number, row)] for n, row in zip(names, counts, strict=True)]
            return [TextTable([["true \\ predicted", *headers], *rows])]
        rows = [
            [format_name(self.classes[i]), format_name(self.classes[j]), format_number(size)]
            for i, j, size in self._confusions(_MAX_CONFUSION_CLASSES)
        ]
        heading = ["true", "predicted", "rows" if self._labels.weights is None else "weight"]
        return ["The commonest mistakes:", TextTable([heading, *rows], left=(0, 1))] if rows else []


def regression_report(
    y: Any,
    predicted: Any,
    sample_weight: Any = None,
    model: Any = None,
    offsets: OffsetBaseline | None = None,
) -> RegressionReport:
    """The report of predictions from anywhere. ``model`` names the loss, and need not be fitted."""
    alpha = metric_options(model).get("alpha")
    values = RegressionMetrics.read(y, predicted, sample_weight, alpha)
    origin = values.y_true[0 if values.weights is None else values.weights.argmax()]
    average = origin + weighted_mean(values.y_true - origin, values.weights)  # exact for a constant
    constant = replace(values, y_pred=offsets.predict_mean(values) if offsets else average[None])
    scores = _compute_scores(values.at_central_quantile(alpha), _REGRESSION_SCORES)
    baseline = _compute_scores(constant, _REGRESSION_SCORES)
    n_rows, n_zeros = len(values.y_true), int((values.y_true == 0).sum())
    report = RegressionReport(n_rows, scores, baseline, n_zeros, _has_offset=bool(offsets))
    if (loss := score_model_loss(model, values, constant, offsets)) is None:
        return report
    scores[loss.name], baseline[loss.name] = loss.model, loss.baseline
    return replace(report, loss=loss.name, _loss_note=loss.note)


def classification_report(
    y: Any,
    predicted: Any,
    probabilities: Any = None,
    classes: Any = None,
    sample_weight: Any = None,
    offsets: OffsetBaseline | None = None,
) -> ClassificationReport:
    """The report of predictions from anywhere. ``classes`` are the model's, in its order.

    ``probabilities`` may be a function of row indices, which is called in batches if need be.
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    all_classes = labels.classes
    if classes is not None:
        all_classes = union_classes(all_classes, read_classes(classes))
    binary, overall = len(all_classes) == 2, labels.with_classes(all_classes)
    labels = overall if binary else labels
    majority = int(labels.support.argmax())
    constant = replace(overall, y_pred=np.full_like(overall.y_pred, overall.support.argmax()))
    scores, baseline = (_compute_scores(each, _LABEL_SCORES) for each in (overall, constant))
    per_class = {"rows": labels.support}
    per_class |= {"precision": labels.precisions(), "recall": labels.recalls()}

    proba: ProbabilityMetrics | BatchedProbabilityMetrics | None = None
    if callable(probabilities) and (offsets or not needs_batches(len(labels.y_true), len(classes))):
        probabilities = probabilities(np.arange(len(labels.y_true)))
    if probabilities is not None:
        metrics_type = BatchedProbabilityMetrics if callable(probabilities) else ProbabilityMetrics
        proba = metrics_type.read(y, probabilities, classes, sample_weight)
        scores |= {"roc_auc": proba.roc_auc(), "log_loss": proba.log_loss()}
        priors = labels.support[labels.support > 0] / labels.support.sum()
        chance = math.nan if math.isnan(scores["roc_auc"]) else 0.5
        baseline |= {"roc_auc": chance, "log_loss": abs(float(priors @ np.log(priors)))}
        indices = match_classes(labels.classes, proba.classes)
        per_class["roc_auc"] = np.append(proba.roc_aucs, np.nan)[indices]
    if offsets and isinstance(proba, ProbabilityMetrics):
        baseline = _score_probabilities(
            y, offsets.predict_proba(proba), proba.classes, sample_weight
        )
    return ClassificationReport(
        len(labels.y_true),
        scores,
        baseline,
        labels.classes,
        label_at(labels.classes, majority),
        label_at(labels.classes, 1) if binary else None,
        per_class,
        _labels=labels,
        _probabilities=proba if isinstance(proba, ProbabilityMetrics) else None,
        _has_offset=bool(offsets),
    )


def _score_probabilities(
    y: Any, probabilities: NDArray[np.float64], classes: NDArray[Any], sample_weight: Any
) -> dict[str, float]:
    predicted = classes[probabilities.argmax(axis=1)]
    return classification_report(y, predicted, probabilities, classes, sample_weight).scores


def _compute_scores(metrics: object, names: tuple[str, ...]) -> dict[str, float]:
    return {name: getattr(metrics, name)() for name in names}


def _json_number(number: float) -> float | None:
    return number if math.isfinite(number) else None
