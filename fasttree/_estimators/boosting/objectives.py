"""Objectives of gradient boosting: everything that depends on the loss.

To add a loss, subclass `Objective`, and choose it in `choose_objective.py` or list it in
`REGRESSION_OBJECTIVES`. It needs a name and `gradients`, and usually `loss`, a link and
`check_targets`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.listwise_loss import ListwiseLoss
from ..._fit_data import Dataset
from ..._model.link import Link, apply_link
from ..._parameters import check_choice
from .heavy_weights import Floats, WeightScale
from .line_search import find_best_constant

LossFunction: TypeAlias = Callable[[NDArray[Any], Floats], tuple[Any, Any]]
# From targets, and offsets by output and row, to values whose last axis is by row.
RowFunction: TypeAlias = Callable[[NDArray[Any], Floats], Floats]

_CUSTOM_LINKS: dict[str, Link] = {"identity": "identity", "log": "exp"}
_MAX_LOG_OFFSET = 50  # above the mean; the kernels' exponentials are in single precision
_MAX_POWER_FITTING_OUTLIERS = 1.6  # nearer to gamma, a row's gradient fades as its prediction grows


class TargetSummary:
    """The training targets, weights and offsets. A distributed fit has only the methods."""

    def __init__(self, y: NDArray[Any], weights: Floats, offsets: Floats | None = None) -> None:
        self.y, self.weights, self.offsets = y, weights, offsets  # offsets by output and row
        self.has_offsets = offsets is not None

    def minus_offsets(self) -> "TargetSummary":
        """The summary of what is left for the trees to fit under the identity link."""
        assert self.offsets is not None
        return TargetSummary(_subtract_offsets(self.y, self.offsets), self.weights)

    def average(self, function: RowFunction, reduce_heavy: bool = False) -> Floats:
        """A weighted mean over the rows, which have offsets. See `class_totals` for the heavy."""
        assert self.offsets is not None
        weights, rows = self.weights, self.weights > 0
        if reduce_heavy:
            weights = WeightScale.from_weights(weights).for_init_score(weights)
        values = function(self.y[rows], self.offsets[:, rows])
        return np.asarray(np.average(values, axis=-1, weights=weights[rows]))

    def mean(self) -> float:
        """The weighted mean."""
        return float(self.y[0] + np.average(self.y - self.y[0], weights=self.weights))

    def maximum(self) -> float:
        """The largest target that has a weight."""
        return float(self.y[self.weights > 0].max())

    def mean_deviation(self, center: float) -> float:
        """The weighted mean absolute deviation."""
        return float(np.average(np.abs(self.y - center), weights=self.weights))

    def means_and_deviations(self) -> tuple[Floats, Floats]:
        """The weighted mean and standard deviation of each of several outputs."""
        rows = self.weights > 0
        y, weights = self.y[rows], self.weights[rows]
        means = y[0] + np.average(y - y[0], axis=0, weights=weights)
        return means, root_mean_square(y - means, weights)

    def class_totals(self, n_classes: int) -> NDArray[Any]:
        """The weight of each class, with that of very heavy rows reduced."""
        scale = WeightScale.from_weights(self.weights)
        return np.bincount(self.y, scale.for_init_score(self.weights), n_classes)

    def product_scale(self) -> WeightScale:
        """The scale of the products of weights and targets."""
        return WeightScale.from_weights(self.weights * self.y)


def root_mean_square(values: Floats, weights: Floats) -> Floats:
    """Of each column, with weighted rows."""
    largest = np.maximum(np.abs(values).max(axis=0), 1e-300)  # keeps the squares in range
    result: Floats = largest * np.sqrt(np.average((values / largest) ** 2, axis=0, weights=weights))
    return result


class Objective:
    """A loss for one fit. `initialize` is called once, before the first round."""

    name: str  # the value of the estimators' `loss`
    link: Link = "identity"  # from scores to predictions
    quantiles: tuple[float, ...] = ()  # by output, for the link "sort"
    target_dtype: type = float
    has_queries = False  # whether it compares a row only with those of its own group
    is_distributable = False  # needs a kernel, no quantiles, and only `TargetSummary`'s methods
    is_robust = False  # to outliers, which target encoding must then clip
    # The `tolerance` of `combine_validation_losses`; None if the values of the loss are unknown.
    # Memorising groups costs a new group a bounded error, but an unbounded log loss.
    validation_tolerance: float | None = 1.44

    # The compiled kernel (see `losses.pxd`) and its arguments. Without one, `gradients` is called.
    kernel: str | None = None
    kernel_parameter = tie_gradient = 0.0

    # What the booster refits in each round; see `Refits` in `booster.pyx`.
    leaf_quantile = parameter_quantile = 0.0
    quantile_sample_rows = 0
    reweights_leaves = refits_intercept = False

    # Unit vectors over the outputs, on which vector leaves project in turn. None draws them.
    sketch_directions: NDArray[np.float32] | None = None

    # What the "auto" parameters depend on.
    informative_fraction = 1.0  # of the rows: less than 1 for imbalanced classes
    samples_splits = True  # whether a split may try only some features and thresholds
    tail_fraction = 1.0  # of a leaf's rows, that decide its value
    tied_fraction = 0.0  # of the weight, on the median target or on the lowest or highest
    prefers_vector_leaves = False  # they are at least as accurate, given enough rounds
    has_similar_outputs = False  # so vector leaves need no more rounds or leaves than one output

    init_score: Floats = np.zeros(1)  # the best constant, by output
    # Taken off the offsets, so that `init_score` is on the same scale with and without them.
    offset_center: Floats = np.zeros(1)
    target_scale = 1.0  # the core divides the targets by this, so that they are about 1
    # Of several regression outputs. The caller divides the core's targets and scores by these.
    output_scales: Floats | None = None
    loss_scale = 1.0  # from the kernel's loss to the one that is reported

    def __init__(self, **params: Any) -> None:
        """A regressor passes its checked ``alpha`` and ``tweedie_power``."""
        self.params = params

    def check_targets(self, y: Floats, label: str) -> None:
        """Raise ValueError for targets that the loss is not defined on."""

    def gradients(self, y: NDArray[Any], scores: Floats) -> tuple[Any, Any]:
        """Each row's gradient and hessian. Several outputs' scores are by row and output."""
        raise NotImplementedError

    def loss(self, y: NDArray[Any], scores: Floats) -> Floats | None:
        """Each row's loss. If None, the change in the loss is integrated from the gradients."""
        return None

    def min_loss(self, y: Floats) -> Floats | None:
        """The lowest value of the kernel's loss for each target, if it is not zero."""
        return None

    def initialize(self, targets: TargetSummary) -> None:
        """Set `init_score` and whatever else depends on the training targets."""
        is_additive = targets.has_offsets and self.link == "identity"
        self._fit_constant(targets.minus_offsets() if is_additive else targets)
        if targets.has_offsets and not is_additive:
            self.offset_center = self._find_offset_center(targets)
        if self.kernel is None and (best := self._find_intercept(targets)) is not None:
            self.init_score = best + self.offset_center

    @property
    def intercept(self) -> Floats:
        """The constant that a model starts from, and to which any offsets are added."""
        return self.init_score - self.offset_center

    def start_scores(self, n_rows: int, offsets: Floats | None) -> Floats:
        """The scores before the first round, by output and row."""
        if offsets is None:
            return np.repeat(self.init_score[:, None], n_rows, axis=1)
        return np.ascontiguousarray(offsets + self.intercept[:, None])

    def remove_offsets(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats, Floats | float]:
        """A regressor's targets as they would be at one offset, and a factor on their weights.

        Under a log link these are rates and exposures, so that a weighted mean over any rows is
        their best constant.
        """
        if not self.has_log_scores:
            return _subtract_offsets(y, offsets), 1.0
        logs = (offsets[0] - self.offset_center[0]).clip(-_MAX_LOG_OFFSET, _MAX_LOG_OFFSET)
        return y * np.exp(-logs), np.exp(self.exposure_power * logs)

    @property
    def exposure_power(self) -> float:
        """Under a log link, a row's hessian grows with this power of its exposure."""
        return 1.0

    @property
    def n_outputs(self) -> int:
        """The number of scores of a row."""
        return len(self.init_score)

    @property
    def score_scale(self) -> float:
        """The change of score for a step of 1 in the core."""
        return self.target_scale if self.link == "identity" else 1.0

    @property
    def gradient_scale(self) -> float:
        """The size of a gradient of 1 in the core."""
        return self.score_scale

    @property
    def has_log_scores(self) -> bool:
        """Whether scores are logarithms, so that one row can have most of the hessian."""
        return self.link == "exp"

    @property
    def max_step(self) -> float:
        """The largest change of score in one round. Newton's steps overshoot for rare targets."""
        return 1.0 if self.has_log_scores else math.inf

    def kernel_args(self) -> dict[str, Any]:
        """The loss, as `Gradients` takes it."""
        return {
            "kernel": self.kernel,
            "parameter": self.kernel_parameter,
            "unit": 1 / self.target_scale,
            "origin": float(self.init_score[0]),
            "tie_gradient": self.tie_gradient,
        }

    def refits(self) -> dict[str, float]:
        """The refits, as `Booster` takes them."""
        return {
            "leaf_quantile": self.leaf_quantile,
            "quantile_sample_rows": self.quantile_sample_rows,
            "parameter_quantile": self.parameter_quantile,
            "reweight_leaves": self.reweights_leaves,
            "intercept": self.refits_intercept,
        }

    def read_only_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        """A copy for `gradients` and `loss`, which a user's function cannot overwrite."""
        copy: NDArray[Any] = y.astype(self.target_dtype)
        copy.setflags(write=False)
        return copy

    def stacked_gradients(self, y: NDArray[Any], scores: Floats) -> Floats:
        """Call `gradients` on scores by output and row, and stack its results in that layout."""
        by_row = scores_by_row(scores)
        result = self.gradients(y, by_row)
        try:
            gradients, hessians = (
                np.broadcast_to(np.asarray(part, float), by_row.shape) for part in result
            )
        except (TypeError, ValueError):
            raise ValueError(
                f"loss must return gradients and hessians of shape {by_row.shape}"
            ) from None
        return np.array([gradients.T, hessians.T]).reshape(2, *scores.shape)

    def _find_intercept(self, targets: TargetSummary) -> Floats | None:
        """Search with `gradients`. If that fails, the first round reports what is wrong."""
        y, shape = self.read_only_targets(targets.y), (self.n_outputs, len(targets.y))

        def derivatives(constant: Floats) -> Floats:
            scores = np.broadcast_to(constant[:, None], shape)
            offsets = targets.offsets
            return self.stacked_gradients(y, scores if offsets is None else scores + offsets)

        guesses = self.intercept, np.zeros(self.n_outputs), np.ones(self.n_outputs)
        return find_best_constant(derivatives, targets.weights, guesses, self.score_scale)

    def _find_offset_center(self, targets: TargetSummary) -> Floats:
        """Under a log link, so that the first predictions have the targets' total."""
        center, log_mean = _log_mean_exposure(targets)
        if not log_mean - center < _MAX_LOG_OFFSET:
            raise ValueError(
                f"offset is too large in some rows for loss={self.name!r}. It is added to the "
                "logarithm of the prediction, so pass the logarithm of an exposure"
            )
        return np.array([log_mean])

    def _fit_constant(self, targets: TargetSummary) -> None:
        """Set the scales and `init_score`, which is only a first guess if there is no kernel."""
        mean = targets.mean()
        if self.link == "identity":
            self.init_score = np.array([mean])
            self.target_scale = targets.mean_deviation(mean) or 1.0
        elif targets.maximum() > 0:
            self.init_score, self.target_scale = np.log([mean]), mean
        else:
            raise ValueError(f"loss={self.name!r} needs some positive y")


class ListwiseObjective(Objective):
    """A loss in which a row's gradient depends on other rows. Only differences of scores matter."""

    kernel = "listwise"

    def make_loss(
        self, y: Floats, weights: Floats, queries: NDArray[np.int32] | None
    ) -> ListwiseLoss:
        """The core's loss of the rows that have a weight, of which there are some."""
        raise NotImplementedError

    def stand_in_targets(self, rows: Dataset, weights: Floats) -> Floats:
        """A number for each row, like a residual, that derived features are fitted to."""
        raise NotImplementedError

    def initialize(self, targets: TargetSummary) -> None:
        """The scores start at 0, or have a mean of 0 if there are offsets."""
        if targets.has_offsets:
            self.offset_center = targets.average(_all_offsets)

    def kernel_args(self) -> dict[str, Any]:
        """`LossRows` makes a loss for each of its totals."""
        return super().kernel_args() | {"make_loss": self.make_loss}


def _subtract_offsets(y: Floats, offsets: Floats) -> Floats:
    """``y`` is by row, and by output if there are several. The offsets are by output and row."""
    return y - (offsets[0] if y.ndim == 1 else offsets.T)


def _log_mean_exposure(targets: TargetSummary) -> tuple[float, float]:
    """The mean offset, and the logarithm of the mean of its exponential."""
    center = float(targets.average(_all_offsets)[0])
    return center, center + math.log(targets.average(partial(_exposure, center, 1.0)))


def _exposure(center: float, power: float, y: NDArray[Any], offsets: Floats) -> Floats:
    exposure: Floats = np.exp(np.minimum(power * (offsets[0] - center), 500))
    return exposure


def _target_times_exposure(center: float, power: float, y: Floats, offsets: Floats) -> Floats:
    return y * _exposure(center, power, y, offsets)


def class_probabilities(intercept: Floats, offsets: Floats) -> Floats:
    """Before the first round, by output and row. Of two classes, that of the second."""
    scores = np.ascontiguousarray(offsets.T + intercept)
    return apply_link("softmax", scores, 1).T[-len(offsets) :]


def _class_terms(intercept: Floats, y: NDArray[Any], offsets: Floats) -> Floats:
    """The two terms of the log loss's gradient, and its hessian, each by output and row."""
    p = class_probabilities(intercept, offsets)
    is_class = y == np.arange(len(p))[:, None] + (len(p) == 1)
    return np.array([p, -1.0 * is_class, p * (1 - p)])


def _has_event(y: Floats, offsets: Floats) -> Floats:
    return (y > 0).astype(float)


def _all_offsets(y: NDArray[Any], offsets: Floats) -> Floats:
    return offsets


def scores_by_row(scores: Floats) -> Floats:
    """Copy scores by output and row into the shape that ``decision_function`` gives."""
    return scores[0].copy() if len(scores) == 1 else scores.T.copy()


class SquaredError(Objective):
    """Least squares."""

    name, kernel, is_distributable = "squared_error", "squared", True

    def _fit_constant(self, targets: TargetSummary) -> None:
        super()._fit_constant(targets)
        self.loss_scale = self.target_scale**2


class MultiOutputSquaredError(Objective):
    """The mean over several outputs of the squared error, in units of each one's variance."""

    name, kernel = "squared_error", "squared"

    def _fit_constant(self, targets: TargetSummary) -> None:
        self.init_score, scales = targets.means_and_deviations()
        self.output_scales, self.loss_scale = np.where(scales > 0, scales, 1.0), 1 / self.n_outputs


class _RobustObjective(Objective):
    """A loss that starts from a quantile of the targets."""

    is_robust = True

    def _start_at_quantile(self, targets: TargetSummary, level: float) -> None:
        y, weights = targets.y, targets.weights
        center = float(np.quantile(y, level, weights=weights, method="inverted_cdf"))
        self.init_score = np.array([center])
        self.target_scale = targets.mean_deviation(center) or 1.0
        present = y[weights > 0]
        common = present.min(), np.quantile(present, 0.5, method="lower"), present.max()
        self.tied_fraction = float(max(np.average(y == each, weights=weights) for each in common))


class Huber(_RobustObjective):
    """Squared error that turns linear beyond the ``alpha`` quantile of the absolute residuals.

    Splits are chosen with unit hessians, and only the leaves' steps are reweighted. Rows beyond
    delta have tiny weights, so as hessians these would keep such rows from forming a leaf.
    """

    name, kernel, reweights_leaves = "huber", "huber", True

    def _fit_constant(self, targets: TargetSummary) -> None:
        self._start_at_quantile(targets, 0.5)
        self.loss_scale, self.parameter_quantile = self.target_scale**2, self.params["alpha"]
        if self.tied_fraction < self.parameter_quantile:  # then the tied rows lie within delta
            self.tied_fraction = 0.0


class Quantile(_RobustObjective):
    """The pinball loss. It has no curvature, so each leaf is refitted to a quantile."""

    name, kernel, validation_tolerance = "quantile", "pinball", 1.2

    @property
    def gradient_scale(self) -> float:
        """The gradients have no unit."""
        return 1.0

    def _fit_constant(self, targets: TargetSummary) -> None:
        y, weights, alpha = targets.y, targets.weights, self.params["alpha"]
        self._start_at_quantile(targets, alpha)
        self.loss_scale, self.tail_fraction = self.target_scale, min(alpha, 1 - alpha)
        self.kernel_parameter = self.leaf_quantile = alpha

        # A row that ties with the initial score may take any gradient between the two slopes of the
        # loss. If most rows tie and the others lie mostly above, the trees have to raise scores, so
        # the slope on that side is the cost of moving a tied row. Likewise if they lie below.
        start = self.init_score[0]
        below, above = (np.average(side, weights=weights) for side in (y < start, y > start))
        skew = (above - below) / (above + below) if 0 < above + below < 0.5 else 0
        self.tie_gradient = float(skew * (1 - alpha if skew > 0 else alpha))


class AbsoluteError(Quantile):
    """Twice the pinball loss of the median."""

    name = "absolute_error"

    def __init__(self, **params: Any) -> None:
        super().__init__(alpha=0.5)

    def _fit_constant(self, targets: TargetSummary) -> None:
        super()._fit_constant(targets)
        self.loss_scale *= 2


class Tweedie(Objective):
    """The Tweedie deviance with a power from 1 to 2, under a log link."""

    name, link, kernel, is_distributable = "tweedie", "exp", "tweedie", True
    fixed_power: float | None = None

    def __init__(self, **params: Any) -> None:
        self.power = self.kernel_parameter = self.fixed_power or params["tweedie_power"]

    def check_targets(self, y: Floats, label: str) -> None:
        """The deviance of a zero is infinite at a power of 2."""
        is_invalid, allowed = (y <= 0, "positive") if self.power == 2 else (y < 0, "at least 0")
        if is_invalid.any():
            raise ValueError(
                f"loss={self.name!r} needs {label} to be {allowed}; see row {is_invalid.argmax()}"
            )

    def min_loss(self, y: Floats) -> Floats:
        """The kernel leaves out the terms of the deviance that depend only on the target."""
        y, power = y / self.target_scale, self.power
        logs: Floats = np.log(np.maximum(y, 1e-300))
        if power in (1, 2):
            return y * (1 - logs) if power == 1 else 1 + logs
        return y ** (2 - power) / (2 - power) / (power - 1)

    def _fit_constant(self, targets: TargetSummary) -> None:
        super()._fit_constant(targets)
        self.loss_scale = 2 * self.target_scale ** (2 - self.power)
        # If the total is mostly a few outliers that the loss will not fit, then reproducing it
        # would inflate the predictions for all other rows.
        self.refits_intercept = (
            self.power <= _MAX_POWER_FITTING_OUTLIERS or targets.product_scale().typical >= 0.5
        )

    @property
    def exposure_power(self) -> float:
        """From 1 for Poisson to 0 for gamma."""
        return float(2 - self.power)

    def _find_offset_center(self, targets: TargetSummary) -> Floats:
        """If the total is not matched, the start is the constant with the lowest deviance."""
        center, power = super()._find_offset_center(targets), self.exposure_power
        if self.refits_intercept:
            return center
        actual = targets.average(partial(_target_times_exposure, center[0], power - 1))
        expected = targets.average(partial(_exposure, center[0], power))
        return center + self.init_score - math.log(actual / expected)


class Poisson(Tweedie):
    """The Poisson deviance."""

    name, fixed_power = "poisson", 1.0

    def _fit_constant(self, targets: TargetSummary) -> None:
        """The rate of rare events is learnt from the few rows that have any."""
        super()._fit_constant(targets)
        if targets.has_offsets and (fraction := float(targets.average(_has_event))) < 0.5:
            self.informative_fraction, self.samples_splits = fraction, False


class Gamma(Tweedie):
    """The gamma deviance."""

    name, fixed_power = "gamma", 2.0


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

        center = targets.average(_all_offsets)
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


class _CustomObjective(Objective):
    """A user's function that returns gradients and hessians. It may have an ``init_score``."""

    name = "custom"
    validation_tolerance: float | None = None

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        self._function, self.n_classes = function, n_classes

    def gradients(self, y: NDArray[Any], scores: Floats) -> tuple[Any, Any]:
        return self._function(y, scores)

    def _find_intercept(self, targets: TargetSummary) -> Floats | None:
        given = getattr(self._function, "init_score", None)
        if given is None:
            return super()._find_intercept(targets)
        if callable(given):
            offset = {} if targets.offsets is None else {"offset": scores_by_row(targets.offsets)}
            given = given(self.read_only_targets(targets.y), targets.weights.copy(), **offset)
        try:
            scores = np.broadcast_to(np.asarray(given, float), self.n_outputs).copy()
        except (TypeError, ValueError):
            scores = np.array([np.nan])
        if not np.isfinite(scores).all():
            each = ", or one for each class" if self.n_outputs > 1 else ""
            raise ValueError(f"loss.init_score must give a finite number{each}; got {given!r}")
        return scores


class CustomClassification(_CustomObjective, LogLoss):
    """A custom objective whose scores are log-odds."""

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        super().__init__(function, n_classes)
        check_choice("a classifier's loss.link", getattr(function, "link", "logit"), ("logit",))


class CustomRegression(_CustomObjective):
    """A custom objective whose scores are the predictions or, by its ``link``, their logarithms."""

    def __init__(self, function: LossFunction, n_classes: int) -> None:
        super().__init__(function, n_classes)
        name = getattr(function, "link", "identity")
        self.link = _CUSTOM_LINKS[check_choice("loss.link", name, _CUSTOM_LINKS)]

    @property
    def has_log_scores(self) -> bool:
        """Without a link, assumed if the best constant is the logarithm of the mean."""
        return self.link == "exp" or self._starts_at_log_mean

    def initialize(self, targets: TargetSummary) -> None:
        """Also decide `has_log_scores`."""
        mean = targets.mean()
        if self.link == "exp" and mean <= 0:
            raise ValueError('loss.link="log" needs y to have a positive mean')
        super().initialize(targets)
        log_exposure = _log_mean_exposure(targets)[1] if targets.has_offsets else 0.0
        start = self.intercept[0] + log_exposure
        self._starts_at_log_mean = mean > 0 and abs(start - math.log(mean)) < 1e-6
        if self._starts_at_log_mean and targets.has_offsets:
            self.init_score, self.offset_center = np.array([start]), np.array([log_exposure])


REGRESSION_OBJECTIVES: dict[str, type[Objective]] = {
    cls.name: cls for cls in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie)
}


def can_distribute(loss: Any) -> bool:
    """Whether a distributed fit supports it. An unknown name is left to `make_objective`."""
    if isinstance(loss, str) and loss in REGRESSION_OBJECTIVES:
        return REGRESSION_OBJECTIVES[loss].is_distributable
    return not callable(loss)
