"""Regression metrics."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.targets import read_regression_target
from ._inputs import Floats, Weights, check_rows, read_finite, weighted_mean


@dataclass(frozen=True, eq=False)
class RegressionMetrics:
    """Metrics of true and predicted values of shape (n_rows, n_outputs)."""

    y_true: Floats
    y_pred: Floats
    weights: Weights

    @classmethod
    def read(cls, y: Any, predicted: Any, sample_weight: Any) -> Self:
        """Check a user's input."""
        n_rows, weights = check_rows(y, sample_weight, predicted=predicted)
        y_pred = read_finite(predicted, "predicted", n_rows)
        return cls(read_regression_target(y, n_rows, y_pred.shape[1]), y_pred, weights)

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

    def _squared_errors(self) -> Any:
        return weighted_mean((self.y_true - self.y_pred) ** 2, self.weights)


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
