"""Rows of a known distribution, for the tests of prediction intervals."""

import numpy as np


def draw(n_rows, seed=0):
    """The noise grows with a column that the mean does not depend on."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    return X, 3 * X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=n_rows)


def covered(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))
