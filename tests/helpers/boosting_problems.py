"""Generated tables for the tests of gradient boosting."""

import numpy as np


def smooth_problem(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, 0.5, n_rows)
