"""Prediction with imported LightGBM models, against lignum's compiled code for the same file."""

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

SIZES = (100, 31), (500, 63)  # rounds and leaves
MAX_FITTED_ROWS, BATCH_ROWS, SINGLE_ROWS = 30_000, 100_000, 1000


def predict_each(predict, rows):
    for row in rows:
        predict(row)


def run(X, y, n_rounds, n_leaves, path, runs):
    is_real = y.dtype.kind == "f"
    params = {"objective": "regression" if is_real else "binary", "num_leaves": n_leaves}
    training = lightgbm.Dataset(X[:MAX_FITTED_ROWS], y[:MAX_FITTED_ROWS])
    lightgbm.train(params | {"verbose": -1}, training, n_rounds).save_model(path)
    batch = np.resize(X[::-1], (BATCH_ROWS, X.shape[1]))

    ours, theirs = ft.from_model(path).set_params(n_jobs=THREADS), lignum.load(str(path))
    theirs.compile()
    theirs.autotune(batch[:5000], n_jobs=THREADS)
    predicts = {
        "fasttree": ours.predict if is_real else ours.predict_proba,
        "lignum": functools.partial(theirs.predict, n_jobs=THREADS),
    }
    calls = {name: functools.partial(predict, batch) for name, predict in predicts.items()}
    seconds, found = time_interleaved(calls, 2 * runs + 1, pause=0.03)
    np.testing.assert_allclose(found["fasttree"].reshape(BATCH_ROWS, -1)[:, -1], found["lignum"])
    yield from (f"{seconds['fasttree'] * 1e3:.1f}", seconds["lignum"] / seconds["fasttree"])

    rows = list(batch[:SINGLE_ROWS, None])
    calls = {name: functools.partial(predict_each, each, rows) for name, each in predicts.items()}
    seconds, _ = time_interleaved(calls, 2 * runs + 1)
    yield f"{seconds['fasttree'] * 1e6 / SINGLE_ROWS:.1f}"
    yield seconds["lignum"] / seconds["fasttree"]


def compare_imported(names, runs):
    for n_rounds, n_leaves in SIZES:
        report = Report(
            f"Predict with an imported LightGBM model of {n_rounds} trees of {n_leaves} leaves",
            "dataset", "batch: ms", "batch: vs lignum", "one row: µs", "one row: vs lignum",
        )  # fmt: skip
        for name in names:
            if name in datasets.GENERATED:
                continue
            frame, y = datasets.load(name)
            if datasets.trees_per_round(y) == 1:
                with tempfile.TemporaryDirectory() as folder:
                    X, path = datasets.as_array(frame), Path(folder, "model.txt")
                    report.add(name, *run(X, y, n_rounds, n_leaves, path, runs))
        yield report.add_summary()
