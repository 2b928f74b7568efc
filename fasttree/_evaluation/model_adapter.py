"""A uniform interface to any library's model, or to a plain prediction function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias, cast, get_args

import numpy as np
from numpy.typing import NDArray

from .._data.columns import FactorColumn, NumberColumn
from .._data.inputs.series import list_to_array
from .._data.parsing.objects import parse_objects
from .._data.targets import read_columns, read_labels
from .._parameters import check_alpha, check_choice
from .._pickling import is_fasttree_class
from ..metrics._inputs import read_classes
from ..metrics._registry import DEFAULT_METRICS, LISTWISE_METRICS

Task: TypeAlias = Literal["auto", "classification", "regression"]
ScoredTask: TypeAlias = Task | Literal["ranking", "survival"]

_MAX_INFERRED_CLASSES = 20
_BATCH_CELLS = 2**22
_BATCH_ROWS = 2**17


def find_predict_proba(model: Any) -> Callable[..., Any] | None:
    """The method for probabilities that sum to 1, which an imported model's own may not."""
    return getattr(model, "_predict_normalized_proba", getattr(model, "predict_proba", None))


@dataclass(frozen=True)
class ModelAdapter:
    """A model's prediction methods, and its classes and task if it declares them."""

    predict: Callable[..., Any]
    predict_proba: Callable[..., Any] | None
    classes: NDArray[Any] | None
    task: Task
    model: Any = None  # the object whose `predict` this is, if any

    @classmethod
    def of(cls, model: Any, task: ScoredTask = "auto") -> "ModelAdapter":
        """Wrap a model, one of its methods, or a function of a table."""
        check_choice("task", task, get_args(Task))
        predict_proba = find_predict_proba(model)
        predict = getattr(model, "predict", predict_proba or model)
        if isinstance(model, type) or not callable(predict):
            raise TypeError(
                "model must be a fitted model that has predict or predict_proba, or a function of "
                f"a table; got {model if isinstance(model, type) else type(model).__name__}"
            )
        owner = getattr(model, "__self__", model)
        if has_several_labels(owner):
            raise ValueError(
                f"model must have one label; this has {len(owner.classes_)}. Pass a function that "
                "predicts one of them, such as lambda X: model.predict_proba(X)[0]"
            )
        classes = getattr(owner, "classes_", None)
        if task == "auto" and (classes is not None or predict_proba):
            task = "classification"
        elif task == "auto" and (find_listwise_task(owner) or _is_regressor(owner)):
            task = "regression"
        classes = None if classes is None else read_classes(classes)
        # Another method, such as one that gives raw scores, does not predict what the loss is of.
        predicts = getattr(predict, "__name__", None) == "predict"
        return cls(predict, predict_proba, classes, cast(Task, task), owner if predicts else None)

    def with_offset(self, offset: Any) -> "ModelAdapter":
        """Pass this keyword to each prediction method."""
        proba = self.predict_proba and partial(self.predict_proba, offset=offset)
        return replace(self, predict=partial(self.predict, offset=offset), predict_proba=proba)

    @property
    def n_classes(self) -> int:
        """0 if the model declares no classes."""
        return 0 if self.classes is None else len(self.classes)

    def infer_task(self, y: Any, predictions: NDArray[Any]) -> Task:
        """The declared task, or else the one that ``y`` and the predictions imply."""
        if self.task != "auto":
            return self.task
        columns = read_columns(y, "y", len(predictions))[0]
        if len(columns) > 1:
            return "regression"
        y_true = columns[0]
        is_numeric = predictions.dtype.kind in "iuf"
        if is_numeric and isinstance(y_true, FactorColumn) and not y_true.declared:
            y_true = parse_objects(y_true)
        if not (is_numeric and isinstance(y_true, NumberColumn) and predictions.ndim == 1):
            return "classification"
        values = np.unique(y_true.values).astype(np.float64)
        if (values != np.trunc(values)).any():
            return "regression"
        if (predictions != np.trunc(predictions)).any():
            is_probability = len(values) <= 2 and 0 <= predictions.min() <= predictions.max() <= 1
            return "classification" if is_probability else "regression"
        if len(values) <= _MAX_INFERRED_CLASSES:
            return "classification"
        raise ValueError(
            "y and the predictions are integers, which could be classes or regression targets. "
            "Pass task='classification' or task='regression'"
        )

    def infer_classes(self, y: Any, n_rows: int) -> NDArray[Any]:
        """The classes of the columns of probabilities: the model's own, or else those of ``y``."""
        return read_labels(y, n_rows)[0] if self.classes is None else self.classes


def call_model(predict: Callable[[Any], Any], X: Any, n_rows: int) -> NDArray[Any]:
    """A model's predictions as an array, which has a second axis only for several outputs."""
    output = predict(X)
    is_list = isinstance(output, list | tuple)
    predictions = np.asarray(list_to_array(output, 2) if is_list else output)
    if predictions.ndim not in (1, 2) or len(predictions) != n_rows:
        raise ValueError(
            f"The model gave predictions of shape {predictions.shape}; expected {n_rows} rows"
        )
    return predictions[:, 0] if predictions.shape[1:] == (1,) else predictions


def are_labels(predictions: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether a classifier's predictions are labels, and not probabilities or other scores."""
    if predictions.ndim > 1 or predictions.dtype.kind != "f":
        return predictions.ndim == 1
    return classes.dtype.kind in "biuf" and bool(np.isin(predictions, classes).all())


def are_probabilities(predictions: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether a classifier's predictions are probabilities, as from some libraries' ``predict``."""
    if are_labels(predictions, classes) or (predictions.ndim == 1 and len(classes) > 2):
        return False
    return predictions.ndim > 1 or bool(0 <= predictions.min() <= predictions.max() <= 1)


def most_probable_class(probabilities: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's index into ``classes``. A single column is the probability of the second class."""
    n_columns = 2 if probabilities.ndim == 1 else probabilities.shape[1]
    if n_columns != len(classes):
        raise ValueError(
            f"The model gave probabilities of {n_columns} classes, but {len(classes)} are known. "
            "If y lacks some, pass a model that has classes_"
        )
    best = probabilities > 0.5 if probabilities.ndim == 1 else probabilities.argmax(axis=1)
    return np.asarray(best, np.intp)


def copies_per_batch(n_rows: int, width: int) -> int:
    """How many copies of the rows to predict in one call; ``width`` counts columns or outputs."""
    return max(1, min(_BATCH_ROWS, _BATCH_CELLS // max(width, 1)) // n_rows)


def is_fasttree_estimator(model: Any) -> bool:
    """Whether it is an instance of one of fasttree's estimators, or of a user's subclass of one."""
    return hasattr(model, "fit") and any(map(is_fasttree_class, type(model).__mro__))


def has_several_labels(model: Any) -> bool:
    """Whether its ``classes_`` is a list of arrays, as in scikit-learn's forests."""
    classes = getattr(model, "classes_", None)
    return isinstance(classes, list) and len(classes) > 1 and isinstance(classes[0], np.ndarray)


def find_listwise_task(model: Any) -> str | None:
    """The task of a fasttree ranker or survival model; None for any other model."""
    return getattr(model, "_listwise_task", None) if is_fasttree_estimator(model) else None


def resolve_listwise_task(model: Any, task: Any, groups: Any) -> str | None:
    """The task to score a model on, if that is ranking or survival. Only ranking takes groups."""
    task = check_choice("task", task, ("auto", *DEFAULT_METRICS))
    if task == "auto":
        task = find_listwise_task(getattr(model, "__self__", model))
    if groups is not None and task != "ranking":
        raise ValueError("groups are the queries of a ranking; to score one, pass task='ranking'")
    return task if task in LISTWISE_METRICS else None


def metric_options(model: Any) -> dict[str, Any]:
    """The keywords that a metric takes from a model when it is chosen by name."""
    if find_listwise_task(model) == "ranking":
        return {"k": model.k, "gain": model.gain}
    if not (is_fasttree_estimator(model) and hasattr(model, "tweedie_power")):
        return {}
    alpha = {"alpha": check_alpha(model.alpha)} if model.loss == "quantile" else {}
    return {"power": model.tweedie_power, **alpha}


def _is_regressor(model: Any) -> bool:
    # fasttree's models, and scikit-learn's before 1.6, have this, which imports nothing.
    if kind := getattr(model, "_estimator_type", None):
        return bool(kind == "regressor")
    tags = getattr(model, "__sklearn_tags__", None)
    return tags is not None and bool(tags().estimator_type == "regressor")
