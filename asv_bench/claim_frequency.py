"""Compare Poisson boosting with LightGBM's on motor claims, with log exposure as the offset.

    python asv_bench/claim_frequency.py

It reads data/tasks/motor_claims.parquet (freMTPL2freq) in the folder FASTTREE_DATA.
"""

import os
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split

import fasttree as ft

N_SPLITS = 8


def with_fasttree(X, y, X_test):
    model = ft.GradientBoostingRegressor(loss="poisson").fit(X, y, offset="log_exposure")
    return model.predict(X_test)


def with_lightgbm(X, y, X_test):
    """Its defaults, from the overall rate, with early stopping on a tenth of the rows."""
    intercept = np.log(y.sum() / np.exp(X["log_exposure"]).sum())

    def split_offset(table):
        return table.drop(columns="log_exposure"), table["log_exposure"] + intercept

    def dataset(table, claims):
        features, offset = split_offset(table)
        return lightgbm.Dataset(features, claims, init_score=offset)

    X_fit, X_val, y_fit, y_val = train_test_split(X, y, test_size=0.1, random_state=0)
    booster = lightgbm.train(
        {"objective": "poisson", "verbose": -1},
        dataset(X_fit, y_fit),
        2000,
        valid_sets=[dataset(X_val, y_val)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    features, offset = split_offset(X_test)
    return np.exp(booster.predict(features, raw_score=True) + offset)


if __name__ == "__main__":
    X = pd.read_parquet(Path(os.environ["FASTTREE_DATA"], "data/tasks/motor_claims.parquet"))
    y, X["log_exposure"] = X.pop("target"), np.log(X.pop("Exposure"))
    rows = []
    for seed in range(N_SPLITS):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=seed)
        rows.append({})
        for name, predict in ("fasttree", with_fasttree), ("LightGBM", with_lightgbm):
            predicted = predict(X_train, y_train, X_test)
            rows[-1][f"{name} deviance"] = mean_poisson_deviance(y_test, predicted)
            rows[-1][f"{name} total"] = predicted.sum() / y_test.sum()
    results = pd.DataFrame(rows)
    results.loc["mean"] = results.mean()
    print(results.round(5).to_string())
