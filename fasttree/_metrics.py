"""Scores of predictions."""

import numpy as np
from numpy.typing import NDArray


def r2(
    y: NDArray[np.float64], predicted: NDArray[np.float64], weights: NDArray[np.float64] | None
) -> float:
    """The share of variance explained, averaged over the columns of ``y``.

    A constant column scores 1 if it is predicted exactly and 0 if not.
    """
    weights = None if weights is None else weights / weights.max()
    shifted = y - y[0 if weights is None else weights.argmax()]  # so a constant is exactly zero
    error = np.average((y - predicted) ** 2, axis=0, weights=weights)
    mean = np.average(shifted, axis=0, weights=weights)
    variance = np.average((shifted - mean) ** 2, axis=0, weights=weights)
    unexplained = np.divide(error, variance, out=np.sign(error), where=variance > 0)
    return float(1 - unexplained.mean())
