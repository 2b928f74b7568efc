"""The built-in objectives of regression."""

import math
from functools import partial
from typing import Any

import numpy as np

from .heavy_weights import Floats
from .objectives import Objective
from .target_summary import (
    TargetSummary,
    exposure,
)

_MAX_POWER_FITTING_OUTLIERS = 1.6  # nearer to gamma, a row's gradient fades as its prediction grows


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
        expected = targets.average(partial(exposure, center[0], power))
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


def _target_times_exposure(center: float, power: float, y: Floats, offsets: Floats) -> Floats:
    return y * exposure(center, power, y, offsets)


def _has_event(y: Floats, offsets: Floats) -> Floats:
    return (y > 0).astype(float)


REGRESSION_OBJECTIVES: dict[str, type[Objective]] = {
    cls.name: cls for cls in (SquaredError, AbsoluteError, Huber, Quantile, Poisson, Gamma, Tweedie)
}


def can_distribute(loss: Any) -> bool:
    """Whether a distributed fit supports it. An unknown name is left to `make_objective`."""
    if isinstance(loss, str) and loss in REGRESSION_OBJECTIVES:
        return REGRESSION_OBJECTIVES[loss].is_distributable
    return not callable(loss)
