"""Ask any library's model, or a plain function, and understand its answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.columns import FactorColumn, NumberColumn
from .._data.inputs.series import list_to_array
from .._data.parsing.objects import parse_objects
from .._data.targets import read_columns, read_labels
from .._parameters import check_choice
from .._pickling import is_fasttree_class
from ..metrics._inputs import read_classes

FitData: TypeAlias = Literal["auto", "classification", "regression"]

_FEW_CLASSES = 20
_BATCH_CELLS = 2**22
_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class ModelAdapter:
    """What can be asked of a model, and what it says of itself."""

    predict: Callable[[Any], Any]
    predict_proba: Callable[[Any], Any] | None
    classes: NDArray[Any] | None
    task: FitData

    @classmethod
    def of(cls, model: Any, task: FitData = "auto") -> "ModelAdapter":
        """Wrap a model, one of its methods, or a function of a table."""
        task = check_choice("task", task, ("auto", "classification", "regression"))
        predict_proba = getattr(model, "predict_proba", None)
        predict = getattr(model, "predict", predict_proba or model)
        if isinstance(model, type) or not callable(predict):
            raise TypeError(
                "model must be a fitted model that has predict or predict_proba, or a function of "
                f"a table; got {model if isinstance(model, type) else type(model).__name__}"
            )
        owner = getattr(model, "__self__", model)
        classes = getattr(owner, "classes_", None)
        if task == "auto" and (classes is not None or predict_proba):
            task = "classification"
        elif task == "auto" and _is_regressor(owner):
            task = "regression"
        return cls(predict, predict_proba, None if classes is None else read_classes(classes), task)

    @property
    def n_classes(self) -> int:
        """0 if the model does not say."""
        return 0 if self.classes is None else len(self.classes)

    def task_for(self, y: Any, answers: NDArray[Any]) -> FitData:
        """The task, told from the truth and the answers if the model does not say."""
        if self.task != "auto":
            return self.task
        columns = read_columns(y, "y", len(answers))[0]
        if len(columns) > 1:
            return "regression"
        truth = columns[0]
        if isinstance(truth, FactorColumn) and not truth.declared and answers.dtype.kind in "iuf":
            truth = parse_objects(truth)
        if (
            not isinstance(truth, NumberColumn)
            or answers.dtype.kind not in "iuf"
            or answers.ndim > 1
        ):
            return "classification"
        values = np.unique(truth.values).astype(np.float64)
        if (values != np.trunc(values)).any():
            return "regression"
        if (answers != np.trunc(answers)).any():
            chances = len(values) <= 2 and 0 <= answers.min() <= answers.max() <= 1
            return "classification" if chances else "regression"
        if len(values) <= _FEW_CLASSES:
            return "classification"
        raise ValueError(
            "y and the predictions are whole numbers, which could be classes or amounts. "
            "Pass task='classification' or task='regression'"
        )

    def classes_for(self, y: Any, n_rows: int) -> NDArray[Any]:
        """The classes of the columns of probabilities: the model's own, or else those of ``y``."""
        return read_labels(y, n_rows)[0] if self.classes is None else self.classes


def ask(predict: Callable[[Any], Any], X: Any, n_rows: int) -> NDArray[Any]:
    """A model's answers as an array, which has a second axis only for several outputs."""
    given = predict(X)
    answers = np.asarray(list_to_array(given, 2) if isinstance(given, list | tuple) else given)
    if answers.ndim not in (1, 2) or len(answers) != n_rows:
        raise ValueError(
            f"The model gave answers of shape {answers.shape}, where {n_rows} rows were due"
        )
    return answers[:, 0] if answers.shape[1:] == (1,) else answers


def are_labels(answers: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether a classifier's answers are labels, and not probabilities or other scores."""
    if answers.ndim > 1 or answers.dtype.kind != "f":
        return answers.ndim == 1
    return classes.dtype.kind in "biuf" and bool(np.isin(answers, classes).all())


def are_probabilities(answers: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether a classifier's answers are probabilities, as some libraries' ``predict`` gives."""
    if are_labels(answers, classes) or (answers.ndim == 1 and len(classes) > 2):
        return False
    return answers.ndim > 1 or bool(0 <= answers.min() <= answers.max() <= 1)


def most_probable(probabilities: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    """Each row's place in ``classes``. A lone column is the chance of the second of two."""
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


def _is_regressor(model: Any) -> bool:
    # fasttree's models say so without importing scikit-learn, as do scikit-learn's before 1.6.
    if kind := getattr(model, "_estimator_type", None):
        return bool(kind == "regressor")
    tags = getattr(model, "__sklearn_tags__", None)
    return tags is not None and bool(tags().estimator_type == "regressor")
