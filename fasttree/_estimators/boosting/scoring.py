"""Boosting's ``scoring``: a metric to stop on in place of the loss."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._data.multilabel import MultiLabel
from ..._errors import warn
from ..._evaluation.model_adapter import find_listwise_task, metric_options
from ..._model.link import Link, apply_link
from ...metrics._registry import DEFAULT_METRICS, LISTWISE_METRICS, METRICS, Metric, find_metric
from .heavy_weights import Floats

Scorer: TypeAlias = Callable[[Floats], float]  # of raw scores, by row and output
ScoringFunction: TypeAlias = Callable[..., float]

# scikit-learn's names. It negates a loss, so that higher is always better.
_NEGATED = {
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier_score",
    "neg_mean_squared_error": "rmse",  # and squared
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_mean_absolute_percentage_error": "mape",
    "neg_mean_poisson_deviance": "poisson_deviance",
    "neg_mean_gamma_deviance": "gamma_deviance",
}
_ALIASES = _NEGATED | {"roc_auc_ovr": "roc_auc"}
_MULTICLASS_ALIASES = {f"{name}_macro": name for name in ("f1", "precision", "recall")}


@dataclass(frozen=True)
class Scoring:
    """A checked ``scoring``."""

    name: str  # its key in the history
    metric: Metric | None  # None for a user's own function
    function: ScoringFunction | None  # None to compute the metric directly
    link: Link
    classes: NDArray[Any] | MultiLabel | None
    options: dict[str, Any]

    def as_errors(self, values: Floats) -> Floats:
        """Lower is better. A metric of `fasttree.metrics` gives 0 for perfect predictions."""
        if self.metric is None or self.name in _NEGATED:
            errors = -values
        else:
            errors = values if self.metric.is_loss else 1 - values
        return np.where(np.isnan(errors), np.inf, errors)

    def make_scorer(
        self, y: Floats, weights: Floats, are_users_weights: bool, lists: NDArray[Any]
    ) -> Scorer:
        """For rows with these targets or class indices. Holding out can add weights of its own.

        Rows have the same number in ``lists`` if they have the same model, and any query.
        """
        unequal = None if weights.min() == weights.max() else weights
        if self.function is not None:
            return self._wrap_function(self.function, y, unequal, are_users_weights)
        assert self.metric is not None
        if isinstance(self.classes, MultiLabel):
            score = self.metric.multilabel_scorer(y, unequal)
        elif self.metric.task in LISTWISE_METRICS:
            score = self.metric.listwise_scorer(y, unequal, lists, **self.options)
        elif self.name == "neg_mean_squared_error":  # of several outputs, not the square of `rmse`
            score = METRICS["tweedie_deviance"].scorer(
                y, unequal, None, **self.options | {"power": 0}
            )
        else:
            score = self.metric.scorer(y, unequal, self.classes, **self.options)
        sign = -1 if self.name in _NEGATED else 1

        def scorer(scores: Floats) -> float:
            try:
                return sign * score(self._predict(scores))
            except ValueError as error:
                raise ValueError(f"scoring={self.name!r} cannot be computed: {error}") from None

        return scorer

    def _predict(self, scores: Floats) -> Floats:
        return apply_link(self.link, scores, 1, self.options.get("alpha", ()))

    def _wrap_function(
        self, function: ScoringFunction, y: Floats, weights: Floats | None, needs_weights: bool
    ) -> Scorer:
        # Not at the top, since the backend uses this package and imports no estimator class.
        from .scorer_inputs import ClassifierSoFar, HeldOutRows, RegressorSoFar

        n_arguments, takes_weights = _read_signature(function)
        if weights is not None and needs_weights and not takes_weights:
            raise ValueError("the validation rows have weights, so scoring must take sample_weight")
        keywords = {} if weights is None or not takes_weights else {"sample_weight": weights}
        classes, X = self.classes, HeldOutRows(len(y))
        if isinstance(classes, MultiLabel):
            y_true = classes.decode(classes.best_classes(y))
        else:
            y_true = y if classes is None else classes[y.astype(np.intp)]
        takes_labels = self.metric is not None and self.metric.takes == "labels"

        def scorer(scores: Floats) -> float:
            values = self._predict(scores)
            model: ClassifierSoFar | RegressorSoFar = (
                RegressorSoFar(X, values)
                if classes is None
                else ClassifierSoFar(X, values, scores, classes)
            )
            arguments: tuple[Any, ...]  # with copies, which the function is free to overwrite
            if n_arguments == 3:
                arguments = model, X, y_true.copy()
            elif takes_labels:
                arguments = y_true.copy(), model.predict(X)
            else:
                is_one_column = y.ndim == 1 and self.link != "sort" and values.shape[1] <= 2
                arguments = y_true.copy(), values[:, -1] if is_one_column else values
            result = function(*arguments, **{key: each.copy() for key, each in keywords.items()})
            if np.ndim(result) or np.asarray(result).dtype.kind not in "iuf":
                raise TypeError(f"scoring must return one number; got {type(result).__name__}")
            return float(result)

        return scorer

    def check_history(self, values: Floats, losses: Floats) -> None:
        """Of the rows that decide when to stop, by round."""
        if len(values) and np.isnan(values).all():
            raise ValueError(
                f"scoring={self.name!r} is NaN on the validation rows after every round; "
                "they may be too few, or all of one class. Give an X_val on which it is defined"
            )
        if self.metric is None and len(values) > 1:
            has_only_fallen = values.argmax() == 0 and values[-1] < values[0]
            if has_only_fallen and losses[-1] < losses[0]:
                warn(
                    "scoring was highest after the first round, although the loss went on "
                    "falling. Higher counts as better, so negate a function that returns an error"
                )


def is_loss(scoring: object) -> bool:
    """Whether ``scoring`` is left at its default."""
    return isinstance(scoring, str) and scoring == "loss"


def resolve_scoring(
    model: Any, link: Link, classes: NDArray[Any] | MultiLabel | None
) -> Scoring | None:
    """Check an estimator's ``scoring``. None if it is the loss."""
    given = model.scoring
    if is_loss(given):
        return None
    task = find_listwise_task(model) or ("regression" if classes is None else "classification")
    if given is None:  # as in scikit-learn, what `score` measures
        given = "pinball_loss" if link == "sort" else DEFAULT_METRICS[task]
    function, metric, options = None, find_metric(given), metric_options(model)
    if task in LISTWISE_METRICS:  # a function would need to know which rows it may compare
        if metric is None or metric.task != task:
            names = ", ".join(repr(name) for name, each in METRICS.items() if each.task == task)
            raise ValueError(
                f"scoring must be 'loss', or a metric of {task} ({names}); got {given!r}"
            )
    elif metric is None and callable(given):
        inner = given.func if isinstance(given, partial) else given
        function, metric = given, find_metric(inner)
        _check_function(function, inner)
    elif metric is None and isinstance(given, str):
        is_multiclass = isinstance(classes, MultiLabel) or (
            classes is not None and len(classes) > 2
        )
        metric = find_metric((_ALIASES | (_MULTICLASS_ALIASES if is_multiclass else {})).get(given))
    if (metric is None and function is None) or (metric is not None and metric.task != task):
        names = ", ".join(repr(name) for name, each in METRICS.items() if each.task == task)
        raise ValueError(
            f"scoring must be 'loss', a function, or a metric of {task} ({names}); got {given!r}"
        )
    name = given if isinstance(given, str) else "score" if metric is None else metric.name
    return Scoring(name, metric, function, link, classes, options)


def _check_function(function: ScoringFunction, inner: object) -> None:
    name, module = (str(getattr(inner, key, "")) for key in ("__name__", "__module__"))
    if module.startswith("sklearn.") and name.endswith(("_error", "_loss", "_deviance")):
        raise ValueError(
            f"scoring counts higher as better; give make_scorer({name}, greater_is_better=False)"
        )
    if module.startswith("fasttree.metrics.") and find_metric(inner) is None:
        raise ValueError(f"scoring must return one number, which {name} does not")
    if _read_signature(function)[0] not in (2, 3):
        raise ValueError("a function for scoring must take (y, predicted) or (estimator, X, y)")


def _read_signature(function: ScoringFunction) -> tuple[int, bool]:
    """The number of positional arguments that it needs, and whether it takes weights."""
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # a compiled function
        return 2, False
    others = [p for name, p in parameters.items() if name != "sample_weight"]
    positional = (p for p in others if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    takes_weights = "sample_weight" in parameters or any(p.kind is p.VAR_KEYWORD for p in others)
    return sum(p.default is p.empty for p in positional), takes_weights
