"""``init``: boosting on top of another estimator, whose raw scores are the rows' offsets."""

import copy
import inspect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.targets import match_classes
from ..._fit_data import FitData
from ..._model.link import Link
from .heavy_weights import Floats
from .objectives import Objective

_MIN_PROBABILITY = np.finfo(float).eps


def fit_initial_model(init: Any, X: Any, y: Any, sample_weight: Any, data: FitData) -> Any:
    """A fitted copy of ``init``; None if it is not an estimator."""
    if init is None or is_zero(init):
        return None
    method = "predict" if data.classes is None else "predict_proba"
    if isinstance(init, type) or not (hasattr(init, "fit") and hasattr(init, method)):
        raise ValueError(
            f'init must be None, "zero" or an estimator that has fit and {method}; got {init!r}'
        )
    if data.rows.multilabel is not None:
        raise ValueError("init cannot be an estimator if y has several labels; use offset")
    model = copy.deepcopy(init)
    if sample_weight is None:
        model.fit(X, y)
    elif _takes_weights(model):
        model.fit(X, y, sample_weight=sample_weight)
    else:
        raise ValueError(f"init is a {type(init).__name__}, whose fit takes no sample_weight")
    return model


def initial_scores(model: Any, X: Any, link: Link, classes: NDArray[Any] | None) -> Floats:
    """A fitted ``init``'s predictions, on the scale of the booster's raw scores."""
    predictions = np.asarray((model.predict if classes is None else model.predict_proba)(X), float)
    if not np.isfinite(predictions).all():
        raise ValueError("init predicted a value that is NaN or infinite")
    if classes is not None:
        columns = match_classes(classes, np.asarray(getattr(model, "classes_", classes)))
        if columns.min() < 0 or predictions.shape[1:] != (len(classes),):
            raise ValueError("init must predict a probability for each class of y, and no other")
        logs: Floats = np.log(predictions[:, columns].clip(_MIN_PROBABILITY))
        return logs if len(classes) > 2 else logs[:, -1] - logs[:, 0]
    if link != "exp":
        return predictions
    if not (predictions > 0).all():
        raise ValueError(f"init predicted {predictions.min():g}, but this loss needs values over 0")
    scores: Floats = np.log(predictions)
    return scores


def is_zero(init: Any) -> bool:
    """Whether the fit is to have no initial constant."""
    return isinstance(init, str) and init == "zero"


def drop_intercept(objective: Objective) -> None:
    """Start an initialized objective from scores of zero, or from the offsets alone."""
    if objective.link == "exp":
        raise ValueError('init="zero" cannot be used with a log link, whose fit sets the constant')
    objective.init_score = np.zeros(objective.n_outputs) + objective.offset_center


def _takes_weights(model: Any) -> bool:
    parameters = inspect.signature(model.fit).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
