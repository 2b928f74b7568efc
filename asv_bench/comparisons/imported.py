"""Prediction with imported and own boosted models, against lignum's compiled code for them."""

import functools
import tempfile
from pathlib import Path

import lightgbm
import lignum
import numpy as np
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, time_interleaved
from .xgboost_format import as_xgboost_json

SIZES = (100, 31), (500, 63)  # rounds and leaves
MAX_FITTED_ROWS, BATCH_ROWS, SINGLE_ROWS = 30_000, 100_000, 1000


def predict_each(predict, rows):
    for row in rows:
        predict(row)


def fit_lightgbm(X, y, n_rounds, n_leaves, folder):
    """Return fasttree's model, and the file of it that lignum reads."""
    params = {"objective": "regression" if y.dtype.kind == "f" else "binary", "verbose": -1}
    model = lightgbm.train(params | {"num_leaves": n_leaves}, lightgbm.Dataset(X, y), n_rounds)
    model.save_model(path := Path(folder, "model.txt"))
    return ft.from_model(path), path


def fit_own(X, y, n_rounds, n_leaves, folder):
    """As `fit_lightgbm`. Classes are fitted as numbers, so that neither side applies a link."""
    model = ft.GradientBoostingRegressor(n_estimators=n_rounds, max_leaf_nodes=n_leaves)
    trees, path = model.fit(X, y.astype(float)).trees_, Path(folder, "model.json")
    path.write_text(as_xgboost_json(trees, [tree.value_data[:, None] for tree in trees], 1))
    return model, path


def run(X, ours, path, runs):
    batch, is_real = np.resize(X[::-1], (BATCH_ROWS, X.shape[1])), not hasattr(ours, "classes_")
    ours, theirs = ours.set_params(n_jobs=THREADS), lignum.load(str(path))
    theirs.compile()
    theirs.autotune(batch[:5000], n_jobs=THREADS)
    predicts = {
        "fasttree": ours.predict if is_real else ours.predict_proba,
        "lignum": functools.partial(theirs.predict, n_jobs=THREADS),
    }
    calls = {name: functools.partial(predict, batch) for name, predict in predicts.items()}
    seconds, found = time_interleaved(calls, 2 * runs + 1, pause=0.03)
    own, other = found["fasttree"].reshape(BATCH_ROWS, -1)[:, -1], found["lignum"]
    if path.suffix == ".json":  # it is in single precision, and has an intercept of its own
        assert np.ptp(own - other) <= 1e-4 * np.abs(own).max()
    else:
        np.testing.assert_allclose(own, other)
    yield from (f"{seconds['fasttree'] * 1e3:.1f}", seconds["lignum"] / seconds["fasttree"])

    rows = list(batch[:SINGLE_ROWS, None])
    calls = {name: functools.partial(predict_each, each, rows) for name, each in predicts.items()}
    seconds, _ = time_interleaved(calls, 2 * runs + 1)
    yield f"{seconds['fasttree'] * 1e6 / SINGLE_ROWS:.1f}"
    yield seconds["lignum"] / seconds["fasttree"]


def compare(model, fit, names, runs):
    for n_rounds, n_leaves in SIZES:
        report = Report(
            f"Predict with {model} of {n_rounds} trees of {n_leaves} leaves",
            "dataset", "batch: ms", "batch: vs lignum", "one row: µs", "one row: vs lignum",
        )  # fmt: skip
        for name in filter(datasets.public_datasets().__contains__, names):
            frame, y = datasets.load(name)
            if datasets.trees_per_round(y) == 1:
                with tempfile.TemporaryDirectory() as folder:
                    X, n = datasets.as_array(frame), MAX_FITTED_ROWS
                    ours, path = fit(X[:n], y[:n], n_rounds, n_leaves, folder)
                    report.add(name, *run(X, ours, path, runs))
        yield report.add_summary()


compare_imported = functools.partial(compare, "an imported LightGBM model", fit_lightgbm)
compare_own_compiled = functools.partial(compare, "fasttree's own booster", fit_own)
