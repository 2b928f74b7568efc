"""Scorers, which validate ``y`` once and then score any number of predictions with one metric."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from .. import metrics
from .._data.targets import match_classes
from .._parameters import check_choice
from ..metrics._classification import LabelMetrics
from ..metrics._inputs import read_finite, read_predicted_labels, union_classes
from ..metrics._probabilities import ProbabilityMetrics
from ..metrics._regression import RegressionMetrics
from .model_adapter import (
    ModelAdapter,
    are_labels,
    are_probabilities,
    call_model,
    most_probable_class,
)

LABEL_METRICS = ("accuracy", "balanced_accuracy", "cohen_kappa", "precision", "recall")
PROBABILITY_METRICS = ("roc_auc", "log_loss")
REGRESSION_METRICS = ("rmse", "mae", "r2", "mape")
_LOSSES = ("log_loss", "rmse", "mae", "mape")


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
    known = (*LABEL_METRICS, *PROBABILITY_METRICS, *REGRESSION_METRICS)
    name = next((name for name in known if metric is getattr(metrics, name)), metric)
    if not callable(name):
        check_choice("metric", name, (None, *known))
    predict = (name in PROBABILITY_METRICS and adapter.predict_proba) or adapter.predict
    predictions = call_model(predict, X, n_rows)
    if callable(name):
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        title = getattr(metric, "__name__", "the metric")
        return Scorer(title, predict, lambda new: float(metric(y, new, **options))), predictions

    if name is None:
        name = "r2" if adapter.infer_task(y, predictions) == "regression" else "accuracy"
    elif adapter.task == ("classification" if name in REGRESSION_METRICS else "regression"):
        raise ValueError(f"{name} is not a metric of {adapter.task}")
    if name in REGRESSION_METRICS:
        score = _regression_scorer(name, RegressionMetrics.read(y, predictions, sample_weight))
    else:
        classes = adapter.infer_classes(y, n_rows)
        is_proba = predict == adapter.predict_proba or are_probabilities(predictions, classes)
        if name in LABEL_METRICS:
            y_pred = classes[most_probable_class(predictions, classes)] if is_proba else predictions
            labels = LabelMetrics.read(y, y_pred, sample_weight)
            score = _label_scorer(name, labels, classes, is_proba)
        elif is_proba or not are_labels(predictions, classes):
            probabilities = ProbabilityMetrics.read(y, predictions, classes, sample_weight)
            score = _probability_scorer(name, probabilities)
        else:
            raise ValueError(f"{name} needs probabilities, but the model gives only labels")
    return Scorer(name, predict, score, name in _LOSSES), predictions


def _regression_scorer(name: str, values: RegressionMetrics) -> Callable[[NDArray[Any]], Any]:
    metric = getattr(RegressionMetrics, name)
    return lambda new: metric(replace(values, y_pred=read_finite(new, "predicted", len(new))))


def _probability_scorer(name: str, read: ProbabilityMetrics) -> Callable[[NDArray[Any]], Any]:
    metric = getattr(ProbabilityMetrics, name)
    return lambda new: metric(replace(read, scores=read_finite(new, "probabilities", len(new))))


def _label_scorer(
    name: str, labels: LabelMetrics, classes: NDArray[Any], is_proba: bool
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
        return float(getattr(new, name)())

    return score
