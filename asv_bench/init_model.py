"""Compare a warm start with LightGBM's ``init_model``, on binary tables of ``FASTTREE_DATA``.

Usage: python asv_bench/init_model.py amazon_access flights_delay adult
"""

import copy
import os
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import fasttree as ft

N = 10_000
OLD, NEW, BOTH, TEST = slice(0, N), slice(N, 2 * N), slice(0, 2 * N), slice(2 * N, 3 * N)


def read(name):
    table = pd.read_parquet(Path(os.environ["FASTTREE_DATA"], "data/tables", f"{name}.parquet"))
    X = table.sample(frac=1, random_state=0)[: 3 * N].reset_index(drop=True)
    y = pd.factorize(X.pop("target"))[0]
    for column in X:
        if name == "amazon_access" or X[column].dtype.kind not in "iuf":
            X[column] = X[column].astype(str).astype("category")
    return X, y


def fit_fasttree(X, y, earlier):
    """The model is told only of the categories that its rows have."""
    X = X.assign(**{c: X[c].cat.remove_unused_categories() for c in X.select_dtypes("category")})
    model = copy.copy(earlier) or ft.GradientBoostingClassifier(warm_start=True)
    return model.fit(X, y), model.predict_proba


def fit_lightgbm(X, y, earlier):
    held_out, fitted = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 10])
    model = lightgbm.train(
        {"objective": "binary", "learning_rate": 0.05, "verbose": -1, "num_threads": 1},
        lightgbm.Dataset(X.iloc[fitted], y[fitted]),
        2000,
        valid_sets=[lightgbm.Dataset(X.iloc[held_out], y[held_out])],
        init_model=earlier,
        callbacks=[lightgbm.early_stopping(40, verbose=False)],
    )
    return model, model.predict


def main(names):
    print("Test log loss: first fit, continued on new rows, continued on both, refitted on both")
    for name in names:
        X, y = read(name)
        for library, fit in ("fasttree", fit_fasttree), ("LightGBM", fit_lightgbm):
            first, predict = fit(X[OLD], y[OLD], None)
            later = (NEW, first), (BOTH, first), (BOTH, None)
            predictors = [predict, *(fit(X[rows], y[rows], earlier)[1] for rows, earlier in later)]
            print(name, library, *(f"{log_loss(y[TEST], p(X[TEST])):.4f}" for p in predictors))


if __name__ == "__main__":
    main(sys.argv[1:])
