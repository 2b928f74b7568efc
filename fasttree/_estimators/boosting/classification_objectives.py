"""The log loss, of one label or of several."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._model.link import apply_link
from .heavy_weights import Floats
from .line_search import find_best_constant
from .objectives import Objective
from .target_summary import (
    TargetSummary,
    all_offsets,
)


class LogLoss(Objective):
    """Cross-entropy, with one score for two classes and otherwise one for each class."""

    name, link, target_dtype = "log_loss", "softmax", int
    validation_tolerance: float | None = 1.05

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.kernel = n_classes, "softmax" if n_classes > 2 else "logistic"
        self.prefers_vector_leaves = n_classes >= 5

    @property
    def max_step(self) -> float:
        """Enough to take a class from an equal probability to a half."""
        return max(2.5, math.log(self.n_classes))

    def initialize(self, targets: TargetSummary) -> None:
        """With two classes, 4p(1 - p) of the rows count as informative."""
        super().initialize(targets)
        if self.n_outputs == 1:
            self.informative_fraction = 1 - math.tanh(self.init_score[0] / 2) ** 2

    def _fit_constant(self, targets: TargetSummary) -> None:
        totals = np.pad(targets.class_totals(self.n_classes), (0, int(self.n_classes == 1)))
        logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
        self.init_score = logs - logs.max() if self.n_classes > 2 else np.diff(logs)

    def _find_offset_center(self, targets: TargetSummary) -> Floats:
        """So that each class's first probabilities add up to its weight."""

        def derivatives(intercept: Floats) -> Floats:
            """As of two rows, whose gradients cancel at the minimum."""
            predicted, actual, hessian = targets.average(partial(_class_terms, intercept), True)
            return np.array([[predicted, actual], [hessian, 0 * hessian]]).swapaxes(1, 2)

        center = targets.average(all_offsets)
        if self.n_classes == 1:
            return center
        best = find_best_constant(derivatives, np.ones(2), [self.init_score - center], 1.0)
        return center if best is None else self.init_score - best


class MultiLabelLogLoss(Objective):
    """The mean over several binary labels of the log loss. Each has one score: its log-odds."""

    name, link, kernel = "log_loss", "logistic", "logistic"
    validation_tolerance = LogLoss.validation_tolerance

    @property
    def max_step(self) -> float:
        """As for one label."""
        return LogLoss(2).max_step

    def initialize(self, targets: TargetSummary) -> None:
        """Each label starts where a model of its own would."""
        labels = [LogLoss(2) for _ in targets.y.T]
        for i, label in enumerate(labels):
            offsets = None if targets.offsets is None else targets.offsets[i : i + 1]
            label.initialize(TargetSummary(targets.y[:, i].astype(int), targets.weights, offsets))
        self.init_score = np.concatenate([label.init_score for label in labels])
        self.offset_center = np.concatenate([label.offset_center for label in labels])
        self.informative_fraction = float(np.mean([label.informative_fraction for label in labels]))
        self.loss_scale = 1 / len(labels)

    def remove_offsets(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats, Floats | float]:
        """The indicators, less their probabilities before the first round."""
        return y - apply_link(self.link, offsets.T + self.intercept, 1), 1.0


def class_probabilities(intercept: Floats, offsets: Floats) -> Floats:
    """Before the first round, by output and row. Of two classes, that of the second."""
    scores = np.ascontiguousarray(offsets.T + intercept)
    return apply_link("softmax", scores, 1).T[-len(offsets) :]


def _class_terms(intercept: Floats, y: NDArray[Any], offsets: Floats) -> Floats:
    """The two terms of the log loss's gradient, and its hessian, each by output and row."""
    p = class_probabilities(intercept, offsets)
    is_class = y == np.arange(len(p))[:, None] + (len(p) == 1)
    return np.array([p, -1.0 * is_class, p * (1 - p)])
