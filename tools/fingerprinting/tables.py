"""Generated inputs.

RandomState's integers are the same in every NumPy, and the arithmetic here rounds alike on every
CPU, so the inputs are the same everywhere.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Dataset(NamedTuple):
    X: Any
    signal: np.ndarray

    def target(self, task):
        """`task` is a number of classes, or the name of a kind of regression target."""
        signal = self.signal
        if isinstance(task, int):
            return signal.argsort(kind="stable").argsort() * task // len(signal)
        return {
            "real": signal,
            "positive": signal * signal / 8 + 0.125,
            "counts": np.floor(np.maximum(signal, 0)),
            "outputs": np.column_stack([signal, abs(signal), np.roll(signal, 1)]),
        }[task]

    def weights(self):
        return np.random.RandomState(1).randint(0, 8, len(self.signal)) * 0.3


def _uniform(rng, *shape):
    return rng.randint(-999_999, 999_999, shape) / 99_991


def _signal(rng, X):
    return X[:, 0] * X[:, 1] / 10 + X[:, 2] + abs(X[:, -1]) / 2 + _uniform(rng, len(X)) / 4


def _dense(rng, n_rows, n_features=8):
    X = _uniform(rng, n_rows, n_features)
    return X, _signal(rng, X)


def _float32(rng, n_rows):
    X, signal = _dense(rng, n_rows, 20)
    return np.asfortranarray(X, np.float32), signal


def _wide(rng, n_rows):
    return _dense(rng, n_rows, 120)


def _integers(rng, n_rows):
    X, signal = _dense(rng, n_rows, 12)
    return (X * np.tile([0.2, 1, 3, 12], 3)).astype(np.int8), signal


def _huge_integers(rng, n_rows):
    X, signal = _dense(rng, n_rows, 4)
    return (X * 50).astype(np.int64) + 2**60, signal


def _missing(rng, n_rows):
    X, signal = _dense(rng, n_rows)
    X[:, 3:5] = X[:, 3:5].round()
    X[(rng.randint(0, 6, X.shape) == 0) | (X > 9)] = np.nan
    return X, signal


def _sparse(rng, n_rows, n_features=300):
    from scipy.sparse import csr_array

    X = _uniform(rng, n_rows, n_features)
    X[:, ::2] = X[:, ::2].round()
    X[rng.randint(0, n_features, X.shape) > 4 + 200 // (1 + np.arange(n_features))] = 0
    return csr_array(X), _signal(rng, X) + X[:, 3:40].cumsum(axis=1)[:, -1]


def _csc(rng, n_rows):
    X, signal = _sparse(rng, n_rows, 60)
    return X.astype(np.float32).tocsc(), signal


def _mixed(rng, n_rows):
    """A dict of columns: numbers, missing values, a flag, dates and few categories."""
    numbers, signal = _dense(rng, n_rows, 4)
    town, colour, day = (rng.randint(0, n, n_rows) for n in (12, 4, 400))
    numbers[::7, 1] = np.nan
    X = {
        "town": np.array([f"town {i}" for i in range(12)], object)[town],
        "colour": np.array(["red", "green", "blue", None], object)[colour],
        "day": np.datetime64("2024-01-01", "us") + day.astype("m8[D]"),
        "flag": numbers[:, 3] > 2,
        **dict(zip("abcd", numbers.T, strict=True)),
    }
    return X, signal + town % 3 * 2 + (colour == 2) * 3 + day / 100


def _frame(rng, n_rows):
    """The same in pandas, with ordered and high-cardinality categories, and values as text."""
    import pandas as pd

    X, signal = _mixed(rng, n_rows)
    size, shop, item = (rng.randint(0, n, n_rows) for n in (6, 50, 400))
    X = pd.DataFrame(X).assign(
        size=pd.Categorical.from_codes(size - 1, ["xs", "s", "m", "l", "xl"], ordered=True),
        shop=pd.Categorical([f"shop {i}" for i in shop]),
        item=[f"item {i}" for i in item],
        price=[f"{i * 37:,}.50" for i in item],
        opened=[f"2020-{i % 12 + 1:02}-{i % 28 + 1:02}" for i in shop],
    )
    return X, signal + size + shop * 7 % 5 + item * 11 % 7


def _repeated(rng, n_rows):
    X, signal = _frame(rng, n_rows // 3)
    rows = rng.randint(0, len(signal), n_rows)
    return X.iloc[rows].reset_index(drop=True), signal[rows]


def _ordered(rng, n_rows):
    """Neighbouring rows are dependent, as in a time series."""
    X, signal = _frame(rng, n_rows)
    drift = _uniform(rng, n_rows, 2).cumsum(axis=0) / 4
    return X.assign(time=np.arange(n_rows), level=drift[:, 0]), signal / 4 + drift[:, 1]


FORMS = {
    "dense": _dense,
    "float32": _float32,
    "wide": _wide,
    "integers": _integers,
    "huge_integers": _huge_integers,
    "missing": _missing,
    "csr": _sparse,
    "csc": _csc,
    "mixed": _mixed,
    "frame": _frame,
    "repeated": _repeated,
    "ordered": _ordered,
}


@cache
def make_dataset(form, n_rows, seed=0):
    return Dataset(*FORMS[form](np.random.RandomState(seed), n_rows))


def head(X, n_rows):
    return {name: X[name][:n_rows] for name in X} if isinstance(X, dict) else X[:n_rows]
