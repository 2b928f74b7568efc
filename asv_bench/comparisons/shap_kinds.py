"""SHAP interaction and interventional values, against XGBoost, shap and Woodelf.

Every library explains the same XGBoost model, which fasttree imports. A time includes building the
explainer. The values of every peer are compared with fasttree's.
"""

import functools

import numpy as np
import pandas as pd
import shap
import xgboost
from benchmarks import datasets
from results import Report
from woodelf import WoodelfExplainer

import fasttree as ft

from .timing import THREADS, time_interleaved

MAX_FITTED_ROWS, MAX_COLUMNS = 10_000, 60


def interactions(booster, rows):
    def with_xgboost():
        matrix = xgboost.DMatrix(rows, nthread=THREADS)
        return booster.predict(matrix, pred_interactions=True)[:, :-1, :-1]

    # For an XGBoost model, shap calls XGBoost.
    return {
        "fasttree": lambda: imported(booster).shap_interaction_values(rows),
        "XGBoost": with_xgboost,
        "Woodelf": lambda: WoodelfExplainer(booster).shap_interaction_values(rows, verbose=False),
    }


def interventional(booster, rows, background):
    def with_shap():
        masker = shap.maskers.Independent(background, max_samples=len(background))
        return shap.TreeExplainer(booster, masker).shap_values(rows, check_additivity=False)

    calls = {
        "fasttree": lambda: imported(booster).shap_values(rows, background=background),
        "Woodelf": lambda: WoodelfExplainer(booster, background).shap_values(rows, verbose=False),
    }
    return calls | ({"shap": with_shap} if len(rows) * len(background) <= 10_000 else {})


def imported(booster):
    return ft.from_model(booster).set_params(n_jobs=THREADS)


@functools.cache
def fit(name):
    """100 trees of depth 6 and their table; None for many classes or columns."""
    frame, y = datasets.load(name)
    if datasets.trees_per_round(y) > 1 or frame.shape[1] > MAX_COLUMNS:
        return None
    X = pd.DataFrame(datasets.as_filled_array(frame)).add_prefix("x")
    objective = "reg:squarederror" if y.dtype.kind == "f" else "binary:logistic"
    training = xgboost.DMatrix(X[:MAX_FITTED_ROWS], y[:MAX_FITTED_ROWS])
    return xgboost.train({"objective": objective, "nthread": THREADS}, training, 100), X


def compare(title, make_calls, sizes, names, runs):
    report = Report(title, "dataset", "ms", "vs fastest", "fastest peer", "largest difference")
    for name in names:
        if name not in datasets.GENERATED and fit(name):
            booster, X = fit(name)
            tables = (X.sample(n, replace=True, random_state=n) for n in sizes)
            seconds, found = time_interleaved(make_calls(booster, *tables), runs)
            ours, our_seconds = found.pop("fasttree"), seconds.pop("fasttree")
            fastest = min(seconds, key=seconds.get)
            difference = np.abs(found[fastest] - ours).max() / np.abs(ours).max()
            ratio = seconds[fastest] / our_seconds
            report.add(name, f"{our_seconds * 1e3:.0f}", ratio, fastest, f"{difference:.0e}")
    return report.add_summary()


def compare_shap_interactions(names, runs):
    for n_rows in 100, 2000:
        title = f"SHAP interaction values of {n_rows:,} rows"
        yield compare(title, interactions, [n_rows], names, runs)


def compare_shap_interventional(names, runs):
    for sizes in (100, 99), (20_000, 5000):
        title = "Interventional SHAP for {:,} rows and a background of {:,}".format(*sizes)
        yield compare(title, interventional, sizes, names, runs)
