"""Read the truth once, to score any number of a model's answers with one metric."""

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
from .model_adapter import ModelAdapter, are_labels, are_probabilities, ask, most_probable

OF_LABELS = ("accuracy", "balanced_accuracy", "cohen_kappa", "precision", "recall")
OF_PROBABILITIES = ("roc_auc", "log_loss")
OF_VALUES = ("rmse", "mae", "r2", "mape")
_LOSSES = ("log_loss", "rmse", "mae", "mape")


@dataclass(frozen=True)
class Scorer:
    """A metric, and the method of the model whose answers it takes."""

    name: str
    predict: Callable[[Any], Any]
    score: Callable[[NDArray[Any]], float]
    is_loss: bool = False

    def worsening(self, before: float, after: float) -> float:
        """How much worse the second score is."""
        return after - before if self.is_loss else before - after


def choose_scorer(
    predictor: ModelAdapter, metric: Any, X: Any, y: Any, sample_weight: Any, n_rows: int
) -> tuple[Scorer, NDArray[Any]]:
    """The scorer for a metric, its name or None; and the answers for ``X`` that it takes."""
    known = (*OF_LABELS, *OF_PROBABILITIES, *OF_VALUES)
    name = next((name for name in known if metric is getattr(metrics, name)), metric)
    if not callable(name):
        check_choice("metric", name, (None, *known))
    predict = (name in OF_PROBABILITIES and predictor.predict_proba) or predictor.predict
    answers = ask(predict, X, n_rows)
    if callable(name):
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        title = getattr(metric, "__name__", "the metric")
        return Scorer(title, predict, lambda answers: float(metric(y, answers, **options))), answers

    if name is None:
        name = "r2" if predictor.task_for(y, answers) == "regression" else "accuracy"
    elif predictor.task == ("classification" if name in OF_VALUES else "regression"):
        raise ValueError(f"{name} is not a metric of {predictor.task}")
    if name in OF_VALUES:
        score = _of_values(name, RegressionMetrics.read(y, answers, sample_weight))
    else:
        classes = predictor.classes_for(y, n_rows)
        soft = predict == predictor.predict_proba or are_probabilities(answers, classes)
        if name in OF_LABELS:
            predicted = classes[most_probable(answers, classes)] if soft else answers
            score = _of_labels(name, LabelMetrics.read(y, predicted, sample_weight), classes, soft)
        elif soft or not are_labels(answers, classes):
            score = _of_probabilities(
                name, ProbabilityMetrics.read(y, answers, classes, sample_weight)
            )
        else:
            raise ValueError(f"{name} needs probabilities, but the model gives only labels")
    return Scorer(name, predict, score, name in _LOSSES), answers


def _of_values(name: str, values: RegressionMetrics) -> Callable[[NDArray[Any]], Any]:
    measure = getattr(RegressionMetrics, name)
    return lambda new: measure(replace(values, y_pred=read_finite(new, "predicted", len(new))))


def _of_probabilities(name: str, read: ProbabilityMetrics) -> Callable[[NDArray[Any]], Any]:
    measure = getattr(ProbabilityMetrics, name)
    return lambda new: measure(replace(read, scores=read_finite(new, "probabilities", len(new))))


def _of_labels(
    name: str, labels: LabelMetrics, classes: NDArray[Any], soft: bool
) -> Callable[[NDArray[Any]], Any]:
    possible = union_classes(labels.classes, classes)
    labels, places = labels.with_classes(possible), match_classes(classes, possible)

    def score(answers: NDArray[Any]) -> float:
        if soft:
            new = replace(labels, y_pred=places[most_probable(answers, classes)])
        else:
            answered, codes = read_predicted_labels(answers, possible, len(answers))
            new = labels.with_classes(union_classes(possible, answered))
            new = replace(new, y_pred=match_classes(answered, new.classes)[codes])
        return float(getattr(new, name)())

    return score
