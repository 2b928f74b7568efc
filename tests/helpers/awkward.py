"""Awkward and bad input that every estimator is given: two clearly separated groups of rows."""

import numpy as np
import pandas as pd
import polars as pl

N = 400
RNG = np.random.default_rng(0)
Y = RNG.permutation(np.arange(N) % 2)
STEP = (2 * Y + 1 + RNG.random(N))[:, None]  # from 1 to 2, and from 3 to 4
NOISE = RNG.normal(size=(N, 1))
X = np.hstack([NOISE, STEP])
MOMENT = np.datetime64("2024-03-01T12:00:00", "ns")


def either(low, high, dtype=None):
    return np.array([low, high], dtype)[Y, None]


def frame(column, dtype=None):
    return pd.DataFrame({"x": pd.Series(column.ravel(), dtype=dtype), "noise": NOISE[:, 0]})


SIGNALS = {
    "integers over 2**24": either(2**24, 2**24 + 1),
    "integers over 2**53": either(2**53, 2**53 + 1),
    "the lowest integers": either(-(2**63), -(2**63) + 1),
    "the highest integers": either(2**64 - 2, 2**64 - 1, np.uint64),
    "large integers beside floats": frame(either(2**53, 2**53 + 1)),
    "large nullable integers": frame(either(2**53, 2**53 + 1), "Int64"),
    "unix seconds in one minute": (1_700_000_000 + 10 * STEP).astype(np.int64),
    "timestamps a nanosecond apart": frame(either(MOMENT, MOMENT + np.timedelta64(1, "ns"))),
    "a difference of 1e-7": either(0, 1e-7),
    "a difference of 1e-9": either(1, 1 + 1e-9),
    "neighbouring doubles": either(1, np.nextafter(1, 2)),
    "neighbouring singles": either(1, np.nextafter(np.float32(1), 2), np.float32),
    "tiny values": X * 1e-9,
    "huge values": X * 1e300,
    "infinities": either(-np.inf, np.inf),
    "infinity against the largest double": either(np.finfo(float).max, np.inf),
    "an empty column beside it": np.hstack([np.full((N, 1), np.nan), STEP]),
    "a constant or NaN": either(7, np.nan),
    "a mask": np.ma.masked_array(np.ones((N, 1)), Y[:, None]),
    "a nullable boolean or NA": frame(either(True, None), "boolean"),
    "a category or None": frame(either("a", None)),
    "numbers as text": frame(STEP.astype(str)),
    "polars text": pl.DataFrame({"x": either("a", "b").ravel()}),
    "names that differ in punctuation": {"a b": NOISE[:, 0], "a_b": Y, '[a, "b"]': NOISE[:, 0]},
}


WEIGHTS = {
    "summing to 1": np.full(N, 1 / N),
    "tiny": np.full(N, 1e-8),
    "vanishing": np.full(N, 1e-300),
    "huge": np.full(N, 1e300),
    "spread widely": 10 ** RNG.uniform(-6, 6, N),
}


def corrupted(values, bad):
    return np.where(np.arange(N) % 3 == 1, bad, values)


MISTAKES = {
    "negative weights": ((X, Y, corrupted(1, -1)), "sample_weight is negative at row 1"),
    "all weights zero": ((X, Y, np.zeros(N)), "sample_weight.*zero"),
    "NaN weights": ((X, Y, corrupted(1, np.nan)), "sample_weight.*NaN"),
    "infinite weights": ((X, Y, corrupted(1, np.inf)), "sample_weight is infinite"),
    "too few weights": ((X, Y, np.ones(7)), "sample_weight.*7.*400 rows"),
    "NaN targets": ((X, corrupted(Y, np.nan)), "y is missing.*row 1"),
    "infinite targets": ((X, corrupted(Y, np.inf)), "y holds inf"),
    "too few targets": ((X, Y[:7]), "y.*7.*400 rows"),
    "no rows": ((X[:0], Y[:0]), "0 sample"),
    "no columns": ((X[:, :0], Y), "0 feature"),
    "a word among numbers": (
        (frame(np.array([*np.arange(N - 2) + 0.5, "1", "a"], object)), Y),
        "column 'x'.*'a'",
    ),
    "a shuffled index": (
        (frame(STEP), pd.Series(Y).sample(frac=1, random_state=0)),
        "index in different orders",
    ),
    "two columns of one name": ((pd.DataFrame(X, columns=["x", "x"]), Y), "2 columns named 'x'"),
}
