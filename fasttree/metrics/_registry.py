"""Every metric that gives one number, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._classification import LabelMetrics
from ._inputs import Codes, Floats, Weights, mean_of_defined, weighted_mean
from ._probabilities import ProbabilityMetrics
from ._ranking import RankingMetrics
from ._regression import RegressionMetrics
from ._survival import SurvivalMetrics

MetricTask: TypeAlias = Literal["classification", "regression", "ranking", "survival"]

# The tasks in which a prediction means something only beside those of other rows.
LISTWISE_METRICS: dict[str, Any] = {"ranking": RankingMetrics, "survival": SurvivalMetrics}
DEFAULT_METRICS = {  # what an estimator's `score` measures
    "classification": "accuracy",
    "regression": "r2",
    "ranking": "ndcg",
    "survival": "concordance_index",
}
_TASKS: dict[str, MetricTask] = {"values": "regression", "scores": "ranking", "risks": "survival"}


@dataclass(frozen=True)
class Metric:
    """A function of `fasttree.metrics`, and the method of that name that computes it."""

    name: str
    takes: Literal["labels", "probabilities", "values", "scores", "risks"]
    is_loss: bool = False  # lower is better
    options: tuple[str, ...] = ()  # the keywords that it takes from a model

    @property
    def task(self) -> MetricTask:
        """The kind of model that it scores."""
        return _TASKS.get(self.takes, "classification")

    def compute(self, read: object, **options: Any) -> float:
        """Score the `LabelMetrics` or the like. Other metrics' options are ignored.

        Of several quantiles, any metric but the pinball loss scores the one nearest the median.
        """
        if isinstance(read, RegressionMetrics) and "alpha" not in self.options:
            read = read.at_central_quantile(options.get("alpha"))
        own = {name: value for name, value in options.items() if name in self.options}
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

    def listwise_scorer(
        self, y_true: Floats, weights: Weights, lists: Codes | None, **options: Any
    ) -> Callable[[Floats], float]:
        """As `scorer`, for ranking or survival. Rows are compared only within their list."""
        read = LISTWISE_METRICS[self.task]
        return lambda new: self.compute(read(y_true, new.ravel(), lists, weights), **options)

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
        Metric("pinball_loss", "values", is_loss=True, options=("alpha",)),
        Metric("poisson_deviance", "values", is_loss=True),
        Metric("gamma_deviance", "values", is_loss=True),
        Metric("tweedie_deviance", "values", is_loss=True, options=("power",)),
        Metric("ndcg", "scores", options=("k", "gain")),
        Metric("mean_average_precision", "scores"),
        Metric("mean_reciprocal_rank", "scores"),
        Metric("concordance_index", "risks"),
    )
}


def find_metric(metric: object) -> Metric | None:
    """The entry for a name or for a function of `fasttree.metrics`; None for anything else."""
    if isinstance(metric, str):
        return METRICS.get(metric)
    is_ours = str(getattr(metric, "__module__", "")).startswith("fasttree.metrics.")
    return METRICS.get(getattr(metric, "__name__", "")) if is_ours else None
