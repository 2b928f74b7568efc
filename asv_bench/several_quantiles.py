"""Compare one fit of several quantiles with a fit for each, by fasttree and by LightGBM.

    python asv_bench/several_quantiles.py [--alpha Q ...] [--rounds N] [--rows N] [--tables T ...]

It reads tables from data/tables in the folder FASTTREE_DATA, and divides each at random. Every
model has one thread, and its defaults unless --rounds is given. The time is the fits' CPU time.
"""

import argparse
import os
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

import fasttree as ft

TABLES = "bike_hourly", "california_housing", "casp_protein", "diamonds", "king_county_houses"
MAX_TEST_ROWS = 8000


def make_models(alpha, rounds):
    options = {"n_jobs": 1} | ({"n_estimators": rounds} if rounds else {})
    ours, theirs = (
        options | {"loss": "quantile"},
        options | {"objective": "quantile", "verbose": -1},
    )
    return {
        "one fit": [ft.GradientBoostingRegressor(alpha=alpha, **ours)],
        "separate": [ft.GradientBoostingRegressor(alpha=each, **ours) for each in alpha],
        "LightGBM": [lightgbm.LGBMRegressor(alpha=each, **theirs) for each in alpha],
    }


def measure(models, train, test, alpha):
    X, y = train.drop(columns="target"), train["target"]
    started = time.process_time()
    for model in models:
        model.fit(X, y)
    seconds = time.process_time() - started
    predicted = np.column_stack([model.predict(test[X.columns]) for model in models])
    return {
        "pinball loss": ft.metrics.pinball_loss(test["target"], predicted, alpha=alpha),
        "seconds": seconds,
        "crossed": (np.diff(predicted) < 0).any(axis=1).mean(),
        "covered": test["target"].between(predicted[:, 0], predicted[:, -1]).mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alpha", type=float, nargs="+", default=[0.1, 0.5, 0.9])
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--rows", type=int, default=12_000, help="to train on")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    alpha, folder = sorted(options.alpha), Path(os.environ["FASTTREE_DATA"]) / "data" / "tables"
    results = {}
    for table in options.tables:
        rows = pd.read_parquet(folder / f"{table}.parquet").sample(frac=1, random_state=1)
        train, test = rows[: options.rows], rows[options.rows :][:MAX_TEST_ROWS]
        for name, models in make_models(alpha, options.rounds).items():
            results[table, name] = measure(models, train, test, alpha)
    print(pd.DataFrame(results).T.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
