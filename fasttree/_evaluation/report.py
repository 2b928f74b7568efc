"""How good a model's predictions are, beside those of a model that knows nothing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.features.unseen_categories import warn_once_per_column
from .._data.inputs.replace_columns import take_rows
from .._data.parsing.objects import as_builtin
from .._data.targets import check_index_alignment, match_classes
from .._export.node_summary import label_at
from .._pickling import pickled_by_name
from ..metrics._classification import ConfusionMatrix, LabelMetrics
from ..metrics._inputs import check_rows, read_classes, union_classes, weighted_mean
from ..metrics._probabilities import ProbabilityMetrics, RocCurve
from ..metrics._regression import RegressionMetrics
from .batched import ProbabilitiesInBlocks, needs_batches, row_blocks
from .formatting import Block, Printed, TextTable, figure, format_count, format_name, format_score
from .model_adapter import FitData, ModelAdapter, are_probabilities, ask, most_probable
from .scoring import OF_LABELS, OF_VALUES

_MOST_CLASSES_LISTED = 20
_MOST_CLASSES_CROSSED = 10


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class Report(Printed):
    """The scores of a model. ``report["accuracy"]`` is ``report.scores["accuracy"]``.

    Attributes
    ----------
    n_rows : int
    scores : dict
        Keyed by the names in `fasttree.metrics`. A score that these rows leave undefined is NaN.
    baseline : dict
        The same scores for the majority class, or the mean, of the rows that were evaluated.
    """

    n_rows: int
    scores: dict[str, float]
    baseline: dict[str, float]

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def to_dict(self) -> dict[str, Any]:
        """Give the numbers in types that JSON takes, with None for NaN.

        Returns
        -------
        dict
        """
        scores, baseline = (
            dict(zip(side, _listed(list(side.values())), strict=True))
            for side in (self.scores, self.baseline)
        )
        return {"n_rows": self.n_rows, "scores": scores, "baseline": baseline}


@dataclass(frozen=True, eq=False, repr=False)
class RegressionReport(Report):
    """A `Report` of ``rmse``, ``mae``, ``r2`` and ``mape``.

    Attributes
    ----------
    n_zeros : int
        The targets that ``mape`` leaves out.
    """

    n_zeros: int

    def _blocks(self) -> list[Block]:
        rows = [
            [name, *map(format_score if name == "r2" else figure, (score, self.baseline[name]))]
            for name, score in self.scores.items()
        ]
        notes = ["The baseline always predicts the mean."]
        notes += [f"mape leaves out {format_count(self.n_zeros, 'target')} of zero."] * (
            self.n_zeros > 0
        )
        title = f"{format_count(self.n_rows, 'row')}. {' '.join(notes)}"
        return [title, TextTable([["", "model", "baseline"], *rows])]


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationReport(Report):
    """A `Report` of labels and, if the model gives them, probabilities.

    Attributes
    ----------
    classes : ndarray
        Those that are true or predicted, and both of a two-class model's.
    majority : label
        The baseline's prediction. Its probabilities are the classes' shares.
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
    _probabilities: ProbabilityMetrics | None = field(
        kw_only=True
    )  # None too if they came in blocks

    @cached_property
    def confusion_matrix(self) -> ConfusionMatrix:
        """How often each class was taken for each other."""
        return self._labels.confusion_matrix()

    @cached_property
    def roc_curves(self) -> dict[Any, RocCurve]:
        """The curve of each class that has one, against the rest; none without probabilities."""
        if (read := self._probabilities) is None:
            if "roc_auc" in self.scores:
                raise ValueError(
                    "The probabilities were too many to keep, so the report has no ROC curves. "
                    "Evaluate fewer rows, or use fasttree.metrics.roc_curve for one class"
                )
            return {}
        return {label_at(read.classes, i): read.roc_curve(i) for i in read.rankable()}

    def to_dict(self) -> dict[str, Any]:
        """Give the numbers in types that JSON takes, with None for NaN.

        Returns
        -------
        dict
            ``confusions`` lists the cells of the confusion matrix that hold mistakes, the largest
            first, as ``[true, predicted, rows]``.
        """
        classes = list(map(as_builtin, self.classes))
        per_class = {name: _listed(values) for name, values in self.per_class.items()}
        return super().to_dict() | {
            "majority": as_builtin(self.majority),
            "positive": None if self.positive is None else as_builtin(self.positive),
            "per_class": {"class": classes, **per_class},
            "confusions": [[classes[i], classes[j], n] for i, j, n in self._confusions()],
        }

    def _confusions(self, most: int | None = None) -> list[tuple[int, int, float]]:
        """From the rows, since the matrix of very many classes would not fit in memory."""
        labels, size = self._labels, len(self.classes)
        wrong = labels.y_true != labels.y_pred
        if labels.weights is not None:
            wrong &= labels.weights > 0
        cells = labels.y_true[wrong].astype(np.int64) * size + labels.y_pred[wrong]
        cells, places = np.unique(cells, return_inverse=True)
        sizes = np.bincount(places, None if labels.weights is None else labels.weights[wrong])
        order = np.argsort(-sizes, kind="stable")[:most]
        columns = (*np.divmod(cells[order], size), sizes[order])
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def _blocks(self) -> list[Block]:
        title = (
            f"{format_count(self.n_rows, 'row')}, {format_count(len(self.classes), 'class')}. "
            f"The baseline always predicts {format_name(self.majority)}."
        )
        scope = " (mean)" if self.positive is None else f" ({format_name(self.positive)})"
        rows = [
            [
                name + scope * (name in ("precision", "recall")),
                format_score(score),
                format_score(baseline),
            ]
            for (name, score), baseline in zip(
                self.scores.items(), self.baseline.values(), strict=True
            )
        ]
        scores = TextTable([["", "model", "baseline"], *rows])
        return [title, scores, *self._class_blocks(), *self._confusion_blocks()]

    def _class_blocks(self) -> list[Block]:
        (_, sizes), *scores = self.per_class.items()
        listed = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES_LISTED])
        rows = [
            [
                format_name(self.classes[i]),
                figure(sizes[i]),
                *(format_score(values[i]) for _, values in scores),
            ]
            for i in listed
        ]
        size = "rows" if self._labels.weights is None else "weight"
        grid = TextTable([["class", size, *(name for name, _ in scores)], *rows])
        if len(listed) == len(sizes):
            return [grid]
        return [f"The {len(listed)} largest classes; per_class has them all.", grid]

    def _confusion_blocks(self) -> list[Block]:
        if len(self.classes) <= _MOST_CLASSES_CROSSED:
            names, counts = list(map(format_name, self.classes)), self.confusion_matrix.counts
            heads = [format_name(name, 72 // len(names) - 2) for name in self.classes]
            if heads != names:  # shortened, they could be taken for one another
                heads = [f"({i + 1})" for i in range(len(names))]
                names = list(map("{} {}".format, heads, names))
            rows = [[name, *map(figure, row)] for name, row in zip(names, counts, strict=True)]
            return [TextTable([["true \\ predicted", *heads], *rows])]
        rows = [
            [format_name(self.classes[i]), format_name(self.classes[j]), figure(size)]
            for i, j, size in self._confusions(_MOST_CLASSES_CROSSED)
        ]
        heading = ["true", "predicted", "rows" if self._labels.weights is None else "weight"]
        return ["The commonest mistakes:", TextTable([heading, *rows], left=(0, 1))] if rows else []


@warn_once_per_column()
def evaluate(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, task: FitData = "auto"
) -> ClassificationReport | RegressionReport:
    """Score a model on rows that it was not fitted to, beside a baseline.

    Parameters
    ----------
    model : fitted model, or function
        Anything with ``predict`` or ``predict_proba``, or a function from a table to labels,
        probabilities or numbers.
    X : table
        Handed to the model as it is; in blocks of rows if their probabilities are very many.
    y : array-like of shape (n_rows,), or (n_rows, n_outputs) in regression
    sample_weight : array-like of shape (n_rows,), optional
    task : {"auto", "classification", "regression"}, default="auto"
        Needed only where neither the model nor its answers tell.

    Returns
    -------
    ClassificationReport or RegressionReport
        It prints as tables; ``scores``, ``baseline`` and ``to_dict()`` give the numbers.

    Examples
    --------
    >>> X, y = {"size": [1, 2, 3, 4]}, ["small", "small", "small", "large"]
    >>> report = evaluate(lambda X: ["small", "small", "large", "large"], X, y)
    >>> report["cohen_kappa"], report.baseline["accuracy"]
    (0.5, 0.75)
    """
    predictor = ModelAdapter.of(model, task)
    check_index_alignment(X, y=y, sample_weight=sample_weight)
    n_rows, _ = check_rows(y, sample_weight)
    if predictor.task == "classification" and needs_batches(n_rows, predictor.n_classes):
        return _evaluate_in_blocks(predictor, X, y, sample_weight, n_rows)
    answers = ask(predictor.predict, X, n_rows)
    if predictor.task_for(y, answers) == "regression":
        return regression_report(y, answers, sample_weight)
    classes = predictor.classes_for(y, n_rows)
    if are_probabilities(answers, classes):
        predicted = classes[most_probable(answers, classes)]
        return classification_report(y, predicted, answers, classes, sample_weight)
    probabilities = predictor.predict_proba and ask(predictor.predict_proba, X, n_rows)
    return classification_report(y, answers, probabilities, classes, sample_weight)


def _evaluate_in_blocks(
    predictor: ModelAdapter, X: Any, y: Any, sample_weight: Any, n_rows: int
) -> ClassificationReport:
    """Labels are asked for in blocks too, since a model may find them from all probabilities."""
    check_rows(y, None, X=next(iter(X.values()), ()) if isinstance(X, Mapping) else X)
    classes, predict_proba, labels = predictor.classes_for(y, n_rows), predictor.predict_proba, []
    for rows in row_blocks(n_rows, len(classes)):
        answers = ask(predictor.predict, take_rows(X, rows), len(rows))
        if are_probabilities(answers, classes):
            answers, predict_proba = classes[most_probable(answers, classes)], predictor.predict
        labels.append(answers)
    ask_rows = predict_proba and (lambda rows: ask(predict_proba, take_rows(X, rows), len(rows)))
    return classification_report(y, np.concatenate(labels), ask_rows, classes, sample_weight)


def regression_report(y: Any, predicted: Any, sample_weight: Any = None) -> RegressionReport:
    """The report of predictions from anywhere, such as cross-validation."""
    values = RegressionMetrics.read(y, predicted, sample_weight)
    origin = values.y_true[0 if values.weights is None else values.weights.argmax()]
    average = origin + weighted_mean(values.y_true - origin, values.weights)  # exact for a constant
    scores, baseline = (
        {name: getattr(side, name)() for name in OF_VALUES}
        for side in (values, replace(values, y_pred=average[None]))
    )
    return RegressionReport(len(values.y_true), scores, baseline, int((values.y_true == 0).sum()))


def classification_report(
    y: Any,
    predicted: Any,
    probabilities: Any = None,
    classes: Any = None,
    sample_weight: Any = None,
) -> ClassificationReport:
    """The report of predictions from anywhere. ``classes`` are the model's, in its order.

    ``probabilities`` may be a function of row numbers, which is asked in blocks if they are many.
    """
    labels = LabelMetrics.read(y, predicted, sample_weight)
    possible = (
        labels.classes if classes is None else union_classes(labels.classes, read_classes(classes))
    )
    binary, overall = len(possible) == 2, labels.with_classes(possible)
    labels = overall if binary else labels
    majority = int(labels.support.argmax())
    guesses = replace(overall, y_pred=np.full_like(overall.y_pred, overall.support.argmax()))
    scores, baseline = (
        {name: getattr(side, name)() for name in OF_LABELS} for side in (overall, guesses)
    )
    per_class = {
        "rows": labels.support,
        "precision": labels.precisions(),
        "recall": labels.recalls(),
    }

    read: ProbabilityMetrics | ProbabilitiesInBlocks | None = None
    if callable(probabilities) and not needs_batches(len(labels.y_true), len(classes)):
        probabilities = probabilities(np.arange(len(labels.y_true)))
    if probabilities is not None:
        reader = ProbabilitiesInBlocks if callable(probabilities) else ProbabilityMetrics
        read = reader.read(y, probabilities, classes, sample_weight)
        scores |= {"roc_auc": read.roc_auc(), "log_loss": read.log_loss()}
        shares = labels.support[labels.support > 0] / labels.support.sum()
        chance = math.nan if math.isnan(scores["roc_auc"]) else 0.5
        baseline |= {"roc_auc": chance, "log_loss": abs(float(shares @ np.log(shares)))}
        places = match_classes(labels.classes, read.classes)
        per_class["roc_auc"] = np.append(read.roc_aucs, np.nan)[places]
    return ClassificationReport(
        len(labels.y_true),
        scores,
        baseline,
        labels.classes,
        label_at(labels.classes, majority),
        label_at(labels.classes, 1) if binary else None,
        per_class,
        _labels=labels,
        _probabilities=read if isinstance(read, ProbabilityMetrics) else None,
    )


def _listed(numbers: Any) -> list[float | None]:
    return [number if math.isfinite(number) else None for number in np.asarray(numbers).tolist()]
