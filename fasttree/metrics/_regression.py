"""Regression metrics."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from .._data.targets import read_regression_target
from ._inputs import Floats, Weights, check_rows, read_finite, weighted_mean


@dataclass(frozen=True, eq=False)
class RegressionMetrics:
    """Metrics of true and predicted values of shape (n_rows, n_outputs).

    For the pinball loss of several quantiles, ``y_true`` has one column.
    """

    y_true: Floats
    y_pred: Floats
    weights: Weights

    @classmethod
    def read(cls, y: Any, predicted: Any, sample_weight: Any, alpha: Any = None) -> Self:
        """Check a user's input. If ``alpha`` is a list, the predictions are of those quantiles."""
        n_rows, weights = check_rows(y, sample_weight, predicted=predicted)
        y_pred = read_finite(predicted, "predicted", n_rows)
        if not _is_list(alpha):
            return cls(read_regression_target(y, n_rows, y_pred.shape[1]), y_pred, weights)
        if len(alpha) != y_pred.shape[1]:
            raise ValueError(
                f"alpha has {len(alpha)} quantile(s), but predicted has {y_pred.shape[1]} column(s)"
            )
        return cls(read_regression_target(y, n_rows, 1), y_pred, weights)

    def at_central_quantile(self, alpha: Any) -> Self:
        """If ``alpha`` is a list, keep only the predictions of the quantile nearest the median."""
        if not _is_list(alpha):
            return self
        return replace(self, y_pred=self.y_pred[:, [find_central_quantile(alpha)]])

    def at_best_quantiles(self, alpha: Any, offsets: Floats | float = 0.0) -> Self:
        """With the offsets plus the constants of the lowest pinball loss as the predictions."""
        best = weighted_quantiles(self.y_true - offsets, alpha, self.weights)
        return replace(self, y_pred=offsets + best)

    def rmse(self) -> float:
        """See `rmse`."""
        return float(np.sqrt(self._squared_errors()).mean())

    def mae(self) -> float:
        """See `mae`."""
        return float(weighted_mean(np.abs(self.y_true - self.y_pred), self.weights).mean())

    def mape(self) -> float:
        """See `mape`."""
        is_nonzero = self.y_true != 0
        divisors = np.where(is_nonzero, self.y_true, np.inf)
        errors = weighted_mean(np.abs((self.y_true - self.y_pred) / divisors), self.weights)
        fractions = weighted_mean(is_nonzero, self.weights)
        return float((errors / np.where(fractions, fractions, np.nan)).mean())

    def r2(self) -> float:
        """See `r2`."""
        origin = self.y_true[0 if self.weights is None else self.weights.argmax()]
        shifted = self.y_true - origin  # so that a constant is exactly zero
        centred = shifted - weighted_mean(shifted, self.weights)
        variance = weighted_mean(centred**2, self.weights)
        error = self._squared_errors()
        unexplained = np.divide(error, variance, out=np.sign(error), where=variance > 0)
        return float(1 - unexplained.mean())

    def pinball_loss(self, alpha: Any = 0.5) -> float:
        """See `pinball_loss`."""
        if not all(_is_number(q) and 0 <= q <= 1 for q in (alpha if _is_list(alpha) else [alpha])):
            raise ValueError(
                f"alpha must be a number from 0 to 1, or a list of them; got {alpha!r}"
            )
        alpha, errors = np.asarray(alpha, float), self.y_true - self.y_pred
        losses = np.maximum(alpha * errors, (alpha - 1) * errors)
        return float(weighted_mean(losses, self.weights).mean())

    def d2_pinball(self, alpha: Any) -> float:
        """The fraction of the best constants' pinball loss that is removed. Compare `r2`."""
        loss, baseline = self.pinball_loss(alpha), self.at_best_quantiles(alpha).pinball_loss(alpha)
        return 1 - loss / baseline if baseline else float(loss == 0)

    def poisson_deviance(self) -> float:
        """See `poisson_deviance`."""
        return self._deviance("poisson_deviance", 1)

    def gamma_deviance(self) -> float:
        """See `gamma_deviance`."""
        return self._deviance("gamma_deviance", 2)

    def tweedie_deviance(self, power: float = 1.5) -> float:
        """See `tweedie_deviance`."""
        if not (_is_number(power) and (power == 0 or 1 <= power < np.inf)):
            raise ValueError(f"power must be 0, or a number of at least 1; got {power!r}")
        if power == 0:
            return float(self._squared_errors().mean())
        return self._deviance(f"tweedie_deviance with power={power}", float(power))

    def _deviance(self, name: str, power: float) -> float:
        y, mean = self.y_true, self.y_pred
        _check_sign(name, "y", y, allow_zero=power < 2)
        _check_sign(name, "predicted", mean, allow_zero=False)
        if power in (1, 2):
            log_ratio = np.log(np.where(y > 0, y, 1)) - np.log(mean)
            halves = y * log_ratio + (mean - y) if power == 1 else (y - mean) / mean - log_ratio
        else:
            at_y, factor = y ** (2 - power), mean ** (1 - power)
            halves = (at_y - y * factor) / (1 - power) - (at_y - mean * factor) / (2 - power)
        # Rounding can leave an exact prediction slightly below zero.
        return float(2 * weighted_mean(np.maximum(halves, 0), self.weights).mean())

    def _squared_errors(self) -> Any:
        return weighted_mean((self.y_true - self.y_pred) ** 2, self.weights)


def find_central_quantile(levels: Any) -> int:
    """The index of the one that is nearest 0.5; of two, the lower."""
    levels = np.asarray(levels, float)
    return int(np.lexsort((levels, np.abs(levels - 0.5).round(12)))[0])


def weighted_quantiles(values: Floats, levels: Any, weights: Weights) -> Floats:
    """One quantile of each column, or several of one column, as one row."""
    scaled = None if weights is None else weights / weights.max()
    found: Floats = np.quantile(values, levels, axis=0, weights=scaled, method="inverted_cdf")
    return found.reshape(1, -1)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _check_sign(metric: str, name: str, values: Floats, allow_zero: bool) -> None:
    if (is_invalid := values < 0 if allow_zero else values <= 0).any():
        raise ValueError(
            f"{metric} needs {name} to be {'at least 0' if allow_zero else 'positive'}; "
            f"row {is_invalid.any(axis=1).argmax()} has {values[is_invalid][0]:g}"
        )


def rmse(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the root mean squared error.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).rmse()


def mae(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).mae()


def mape(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean absolute percentage error, as a fraction: 0.1 is 10%.

    A target of zero has no relative error, so it is left out.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs. NaN if an output's targets are all zero.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).mape()


def r2(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute R², the fraction of the target's variance that is explained.

    A constant target scores 1 if it is predicted exactly and 0 if not.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).r2()


def pinball_loss(y: Any, predicted: Any, *, alpha: Any = 0.5, sample_weight: Any = None) -> float:
    """Compute the mean pinball loss, which the ``alpha`` quantile minimizes.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
    alpha : float or list of float, default=0.5
        From 0 to 1. A prediction costs ``alpha`` for each unit that it is too low, and
        ``1 - alpha`` for each unit that it is too high. With a list, ``y`` has one column and
        ``predicted`` has one for each quantile.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight, alpha).pinball_loss(alpha)


def poisson_deviance(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean Poisson deviance, for counts and rates.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
        ``y`` must be at least 0, and the predictions positive.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).poisson_deviance()


def gamma_deviance(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Compute the mean gamma deviance, which depends only on relative errors.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
        Both must be positive.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).gamma_deviance()


def tweedie_deviance(
    y: Any, predicted: Any, *, power: float = 1.5, sample_weight: Any = None
) -> float:
    """Compute the mean Tweedie deviance, for amounts that are often zero.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,) or (n_rows, n_outputs)
        Unless ``power`` is 0, the predictions must be positive and ``y`` at least 0. From a power
        of 2, ``y`` must be positive too.
    power : float, default=1.5
        0 for the squared error, or at least 1: 1 is the Poisson deviance and 2 the gamma deviance.
        The default is that of boosting's ``tweedie_power``.
    sample_weight : array-like of shape (n_rows,), optional

    Returns
    -------
    float
        The mean over the outputs.
    """
    return RegressionMetrics.read(y, predicted, sample_weight).tweedie_deviance(power)
