"""Scorers, which validate ``y`` once and then score any number of predictions with one metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from .._data.survival import split_survival_target
from .._data.targets import match_classes
from .._parameters import check_choice
from ..metrics._classification import LabelMetrics
from ..metrics._inputs import Weights, check_rows, read_finite, read_predicted_labels, union_classes
from ..metrics._probabilities import ProbabilityMetrics
from ..metrics._ranking import RankingMetrics
from ..metrics._registry import DEFAULT_METRICS, LISTWISE_METRICS, METRICS, Metric, find_metric
from ..metrics._regression import RegressionMetrics
from ..metrics._survival import SurvivalMetrics
from .model_adapter import (
    ModelAdapter,
    are_labels,
    are_probabilities,
    call_model,
    find_listwise_task,
    metric_options,
    most_probable_class,
)


@dataclass(frozen=True)
class Scorer:
    """A metric, and the method of the model whose output it scores."""

    name: str
    predict: Callable[[Any], Any]
    score: Callable[[NDArray[Any]], float]
    is_loss: bool = False

    def degradation(self, before: float, after: float) -> float:
        """How much worse the second score is."""
        return after - before if self.is_loss else before - after


def make_scorer(
    adapter: ModelAdapter, metric: Any, X: Any, y: Any, sample_weight: Any, n_rows: int
) -> tuple[Scorer, NDArray[Any]]:
    """The scorer for a metric, its name or None, and the predictions for ``X`` that it takes."""
    entry = find_metric(metric)
    if entry is None and not callable(metric):
        check_choice("metric", metric, (None, *METRICS))
    # One of ours keeps its input and its direction when some of its options are filled in.
    kind = find_metric(metric.func) if isinstance(metric, partial) else entry
    takes_proba = kind is not None and kind.takes == "probabilities"
    predict = (takes_proba and adapter.predict_proba) or adapter.predict
    predictions = call_model(predict, X, n_rows)
    if entry is None and callable(metric):
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        title = kind.name if kind else getattr(metric, "__name__", "the metric")
        is_loss = kind is not None and kind.is_loss
        scorer = Scorer(title, predict, lambda new: float(metric(y, new, **options)), is_loss)
        return scorer, predictions

    if entry is None and (task := find_listwise_task(adapter.model)):
        raise ValueError(f"a model of {task} has no default metric here; pass a function")
    if entry is None and isinstance(metric_options(adapter.model).get("alpha"), tuple):
        entry = METRICS["pinball_loss"]
    elif entry is None:
        entry = METRICS["r2" if adapter.infer_task(y, predictions) == "regression" else "accuracy"]
    elif entry.task in LISTWISE_METRICS and adapter.task == "auto":
        raise ValueError(f"{entry.name} needs task={entry.task!r}")
    elif adapter.task not in ("auto", entry.task):
        raise ValueError(f"{entry.name} is not a metric of {adapter.task}")
    if entry.takes == "values":
        options = metric_options(adapter.model)
        values = RegressionMetrics.read(y, predictions, sample_weight, options.get("alpha"))
        score = _regression_scorer(entry, values, options)
    else:
        classes = adapter.infer_classes(y, n_rows)
        is_proba = predict == adapter.predict_proba or are_probabilities(predictions, classes)
        if entry.takes == "labels":
            y_pred = classes[most_probable_class(predictions, classes)] if is_proba else predictions
            labels = LabelMetrics.read(y, y_pred, sample_weight)
            score = _label_scorer(entry, labels, classes, is_proba)
        elif is_proba or not are_labels(predictions, classes):
            probabilities = ProbabilityMetrics.read(y, predictions, classes, sample_weight)
            score = _probability_scorer(entry, probabilities)
        else:
            raise ValueError(f"{entry.name} needs probabilities, but the model gives only labels")
    return Scorer(entry.name, predict, score, entry.is_loss), predictions


def count_listwise_rows(task: str, y: Any, sample_weight: Any) -> tuple[int, Weights]:
    """As `check_rows`, for the target of ranking or survival."""
    return check_rows(split_survival_target(y)[1] if task == "survival" else y, sample_weight)


def read_listwise(
    task: str, y: Any, predictions: Any, groups: Any, sample_weight: Any
) -> RankingMetrics | SurvivalMetrics:
    """Check the targets and predictions of ranking or survival."""
    if task == "survival":
        return SurvivalMetrics.read(y, predictions, sample_weight)
    return RankingMetrics.read(y, predictions, groups, sample_weight)


def make_listwise_scorer(
    task: str, adapter: ModelAdapter, metric: Any, rows: tuple[Any, Any, Any, Any], n_rows: int
) -> tuple[Scorer, NDArray[Any]]:
    """As `make_scorer`. ``rows`` are ``X``, ``y``, ``groups`` and ``sample_weight``."""
    X, y, groups, sample_weight = rows
    entry = find_metric(metric or DEFAULT_METRICS[task])
    if entry is None and callable(metric):
        function = metric if groups is None else partial(metric, groups=groups)
        return make_scorer(adapter, function, X, y, sample_weight, n_rows)
    if entry is None or entry.task != task:
        names = ", ".join(repr(name) for name, each in METRICS.items() if each.task == task)
        raise ValueError(f"metric must be a function, or one of {task} ({names}); got {metric!r}")

    def score(new: NDArray[Any]) -> float:
        read = read_listwise(task, y, new, groups, sample_weight)
        return entry.compute(read, **metric_options(adapter.model))

    return Scorer(entry.name, adapter.predict, score), call_model(adapter.predict, X, n_rows)


def _regression_scorer(
    metric: Metric, values: RegressionMetrics, options: dict[str, Any]
) -> Callable[[NDArray[Any]], Any]:
    score = metric.scorer(values.y_true, values.weights, None, **options)
    return lambda new: score(read_finite(new, "predicted", len(new)))


def _probability_scorer(metric: Metric, read: ProbabilityMetrics) -> Callable[[NDArray[Any]], Any]:
    score = metric.scorer(read.y_true, read.weights, read.classes)
    return lambda new: score(read_finite(new, "probabilities", len(new)))


def _label_scorer(
    metric: Metric, labels: LabelMetrics, classes: NDArray[Any], is_proba: bool
) -> Callable[[NDArray[Any]], Any]:
    all_classes = union_classes(labels.classes, classes)
    labels, class_indices = labels.with_classes(all_classes), match_classes(classes, all_classes)

    def score(predictions: NDArray[Any]) -> float:
        if is_proba:
            new = replace(labels, y_pred=class_indices[most_probable_class(predictions, classes)])
        else:
            found, codes = read_predicted_labels(predictions, all_classes, len(predictions))
            new = labels.with_classes(union_classes(all_classes, found))
            new = replace(new, y_pred=match_classes(found, new.classes)[codes])
        return metric.compute(new)

    return score
