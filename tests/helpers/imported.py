"""Tables for other libraries to fit, and rows that lie at the thresholds of what they fitted."""

import numpy as np
import pandas as pd

N_ROWS = 400
_RNG = np.random.default_rng(0)
COMPLETE = np.c_[
    _RNG.normal(size=N_ROWS),
    _RNG.integers(-2, 3, N_ROWS),
    _RNG.integers(0, 30, N_ROWS) / 10,  # no float32 holds these
    _RNG.normal(size=N_ROWS) * 1e9,
    _RNG.integers(0, 40, N_ROWS),  # codes, for more than one word of a bitset
]
NUMBERS = np.where(_RNG.random(COMPLETE.shape) < [0.1, 0.1, 0, 0, 0.1], np.nan, COMPLETE)
VALUES = COMPLETE @ [1, 0.5, 1, 1e-9, 0] + COMPLETE[:, 4] % 3 + 2 * np.isnan(NUMBERS[:, 0])
VALUES += 2 * (COMPLETE[:, 1] == 0)
POSITIVE = np.exp(VALUES / 4)
BINARY = (np.median(VALUES) < VALUES).astype(int)
CLASSES = np.digitize(VALUES, np.quantile(VALUES, [0.3, 0.6]))

TOWNS = np.array(["Oslo", "oslo", "Bern", "NA", "Rome ", "Kyiv", "1", "Lima", "unused"])
FRAME = pd.DataFrame(
    {
        "net income": NUMBERS[:, 0],
        "town": pd.Categorical.from_codes(
            np.nan_to_num(NUMBERS[:, 4] % 8, nan=-1).astype(int), TOWNS
        ),
        "size": pd.Categorical.from_codes(COMPLETE[:, 1].astype(int) + 2, list("SMLXZ"), True),
        "year": pd.Categorical(2030 - (COMPLETE[:, 2] * 2).astype(int)),
        "owner": COMPLETE[:, 3] > 0,
    }
)
FRAME_VALUES = VALUES + FRAME["town"].cat.codes.to_numpy() * 5 % 7

_SPECIAL = [0.0, -0.0, 1e-36, -1e-36, 1e-35, -1e-35, 2e-35, -2e-35, -0.5, -1, 2.5, 99, 1e30, -1e30]


def rows_at(columns, thresholds, missing=True, n_rows=1500):
    """Half of the cells are special, or on or beside a threshold, in float64 or in float32."""
    rng, columns, thresholds = np.random.default_rng(1), np.array(columns), np.array(thresholds)
    X = rng.choice(NUMBERS if missing else COMPLETE, n_rows)
    for i, cells in enumerate(X.T):
        own = thresholds[(columns == i) & (np.abs(thresholds) < 1e38)]
        single = own.astype(np.float32)
        beside = [np.nextafter(single, np.float32(end)) for end in ("inf", "-inf")]
        ties = [(single.astype(float) + each) / 2 for each in beside]
        near = np.concatenate([own, single, *beside, *ties, _SPECIAL, [np.nan] * 3 * missing])
        near = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])
        cells[:] = np.where(rng.random(n_rows) < 0.5, rng.choice(near, n_rows), cells)
    return X


def with_other_categories(frame, unseen=()):
    """The same values under other codes, and with ``unseen`` towns in some rows."""
    frame = frame.copy()
    for name in "town", "size", "year":
        frame[name] = frame[name].cat.reorder_categories(frame[name].cat.categories[::-1])
    frame["town"] = frame["town"].cat.add_categories(unseen)
    for i, town in enumerate(unseen):
        frame.loc[i::9, "town"] = town
    return frame
