"""Every metric that gives one number, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ._classification import LabelMetrics
from ._inputs import Floats, Weights, mean_of_defined, weighted_mean
from ._probabilities import ProbabilityMetrics
from ._regression import RegressionMetrics


@dataclass(frozen=True)
class Metric:
    """A function of `fasttree.metrics`, and the method of that name that computes it."""

    name: str
    takes: Literal["labels", "probabilities", "values"]
    is_loss: bool = False  # lower is better
    option: str | None = None  # the keyword that says which quantile or power

    @property
    def task(self) -> Literal["classification", "regression"]:
        """The kind of model that it scores."""
        return "regression" if self.takes == "values" else "classification"

    def compute(self, read: object, **options: Any) -> float:
        """Score the `LabelMetrics` or the like. Other metrics' options are ignored.

        Of several quantiles, any metric but the pinball loss scores the one nearest the median.
        """
        if isinstance(read, RegressionMetrics) and self.option != "alpha":
            read = read.at_central_quantile(options.get("alpha"))
        own = {name: value for name, value in options.items() if name == self.option}
        return float(getattr(read, self.name)(**own))

    def scorer(
        self,
        y_true: NDArray[Any],
        weights: Weights,
        classes: NDArray[Any] | None = None,
        **options: Any,
    ) -> Callable[[Floats], float]:
        """A function that scores predictions for targets that have been read already.

        With ``classes``, ``y_true`` holds indices into them, and the function takes probabilities
        by row and class, or those of the second of two classes. Otherwise it takes values. A score
        that the rows leave undefined is NaN; a value outside the metric's domain is a ValueError.
        """
        task = "regression" if classes is None else "classification"
        if task != self.task:
            raise ValueError(f"{self.name} is not a metric of {task}")
        n_rows = len(y_true)
        if classes is None:
            values = np.asarray(y_true, np.float64).reshape(n_rows, -1)
            return lambda new: self.compute(
                RegressionMetrics(values, new.reshape(n_rows, -1), weights), **options
            )
        codes = np.asarray(y_true, np.intp).reshape(n_rows)

        def score(probabilities: Floats) -> float:
            by_class = probabilities.reshape(n_rows, -1)
            if self.takes == "probabilities":
                return self.compute(ProbabilityMetrics(classes, codes, by_class, weights))
            is_second = by_class.shape[1] < len(classes)
            best = by_class[:, 0] > 0.5 if is_second else by_class.argmax(axis=1)
            return self.compute(LabelMetrics(classes, codes, np.asarray(best, np.intp), weights))

        return score

    def multilabel_scorer(self, y_true: Floats, weights: Weights) -> Callable[[Floats], float]:
        """As `scorer`, for several binary labels' indicators and probabilities, by row and label.

        "accuracy" needs all of a row's labels to be right. The others are means over the labels.
        """
        if self.name == "accuracy":
            return lambda new: float(weighted_mean(((new > 0.5) == y_true).all(axis=1), weights))
        scorers = [self.scorer(column, weights, np.arange(2)) for column in y_true.T]
        return lambda new: mean_of_defined(
            [score(column) for score, column in zip(scorers, new.T.copy(), strict=True)]
        )


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "labels"),
        Metric("balanced_accuracy", "labels"),
        Metric("cohen_kappa", "labels"),
        Metric("precision", "labels"),
        Metric("recall", "labels"),
        Metric("f1", "labels"),
        Metric("roc_auc", "probabilities"),
        Metric("average_precision", "probabilities"),
        Metric("log_loss", "probabilities", is_loss=True),
        Metric("brier_score", "probabilities", is_loss=True),
        Metric("rmse", "values", is_loss=True),
        Metric("mae", "values", is_loss=True),
        Metric("r2", "values"),
        Metric("mape", "values", is_loss=True),
        Metric("pinball_loss", "values", is_loss=True, option="alpha"),
        Metric("poisson_deviance", "values", is_loss=True),
        Metric("gamma_deviance", "values", is_loss=True),
        Metric("tweedie_deviance", "values", is_loss=True, option="power"),
    )
}


def find_metric(metric: object) -> Metric | None:
    """The entry for a name or for a function of `fasttree.metrics`; None for anything else."""
    if isinstance(metric, str):
        return METRICS.get(metric)
    is_ours = str(getattr(metric, "__module__", "")).startswith("fasttree.metrics.")
    return METRICS.get(getattr(metric, "__name__", "")) if is_ours else None
