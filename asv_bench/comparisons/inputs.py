"""Unusual shapes and forms of input, the command line, and operations on a large tree."""

import functools
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, time_interleaved

N_ROWS = 60_000
SHARED = {"n_jobs": THREADS, "random_state": 0}
FAMILIES = "tree", "forest", "AdaBoost", "boosting"


def make_models(family, n_rows, task):
    """fasttree's model, and scikit-learn's or LightGBM's."""

    def make(library, name, **params):
        return getattr(library, name + task)(**params)

    forest = {"n_estimators": 20 if n_rows < 200_000 else 2, "max_depth": 16, **SHARED}
    rounds = {"n_estimators": 20 if n_rows < 200_000 else 5, "random_state": 0}
    return {
        "tree": (
            make(ft, "DecisionTree", max_depth=8, n_jobs=THREADS),
            make(sklearn.tree, "DecisionTree", max_depth=8),
        ),
        "forest": (
            make(ft, "RandomForest", **forest),
            make(sklearn.ensemble, "RandomForest", **forest),
        ),
        "AdaBoost": (
            make(ft, "AdaBoost", **rounds, n_jobs=THREADS),
            make(sklearn.ensemble, "AdaBoost", **rounds),
        ),
        "boosting": (
            make(ft, "GradientBoosting", n_estimators=30, **SHARED),
            make(lightgbm, "LGBM", n_estimators=30, reg_lambda=1, verbose=-1, **SHARED),
        ),
    }[family]


def generate_with(change, task="classification"):
    X, y = datasets.generate(task, N_ROWS, seed=1)
    return change(X), y


def a_tenth_full(X):
    return scipy.sparse.csr_matrix(X * (X > 1.28))


def in_order():
    X, y = generate_with(np.asarray)
    order = np.lexsort((X[:, 0], y))
    return X[order], y[order]


def many_categories():
    X, y = datasets.generate("classification", 400_000, 4, seed=1)
    codes = np.random.default_rng(1).integers(0, 100_000, len(y))
    frame = pd.DataFrame(X).add_prefix("x").assign(c=pd.Categorical(codes))
    return frame, y ^ (codes % 5 == 0)


SHAPES = {
    "float32, by row": lambda: generate_with(np.asarray),
    "float32, by column": lambda: generate_with(np.asfortranarray),
    "float64, by row": lambda: generate_with(lambda X: X.astype(float)),
    "float64, by column": lambda: generate_with(lambda X: np.asfortranarray(X, float)),
    "pandas": lambda: generate_with(lambda X: pd.DataFrame(X).add_prefix("x")),
    "polars": lambda: generate_with(pl.DataFrame),
    "sparse, a tenth full": lambda: generate_with(a_tenth_full),
    "regression, polars": lambda: generate_with(pl.DataFrame, "regression"),
    "regression, sparse": lambda: generate_with(a_tenth_full, "regression"),
    "half missing": lambda: generate_with(lambda X: np.where(X[::-1] > 0, np.nan, X)),
    "sorted rows": in_order,
    "heavy ties": lambda: generate_with(lambda X: (X / 2).round()),
    "weights": lambda: (
        *generate_with(np.asarray),
        np.random.default_rng(1).exponential(size=N_ROWS),
    ),
    "1,000 rows of 5,000 features": lambda: datasets.generate("classification", 1000, 5000, seed=1),
    "400,000 rows, 100,000 categories": many_categories,
    "text, 100,000 by 100,000": lambda: datasets.words(100_000),
    "369 classes of 20 rows": lambda: datasets.clusters(369, 20)[:2],
    "150 rows": lambda: datasets.generate("classification", 150, seed=1),
    "5,000,000 rows of 4 features": lambda: datasets.generate(
        "classification", 5_000_000, 4, seed=1
    ),
}


def as_peer_takes(X, family):
    if family == "AdaBoost" and isinstance(X, np.ndarray):  # it rejects NaN
        return np.nan_to_num(X)
    return datasets.with_codes(X) if isinstance(X, pd.DataFrame) and family != "boosting" else X


def compare_inputs(_names, runs):
    jobs = [f"{family}: {job}" for family in FAMILIES for job in ("fit", "predict")]
    report = Report("Speed-up by form of input", "dataset", *jobs)
    for name, make in SHAPES.items():
        (X, *others), ratios = make(), []
        classifies = others[0].dtype.kind != "f"
        task, predict = ("Classifier", "predict_proba") if classifies else ("Regressor", "predict")
        for family in FAMILIES:
            ours, peer = make_models(family, X.shape[0], task)
            inputs = {ours: X, peer: as_peer_takes(X, family)}
            for method, rest in ("fit", others), (predict, ()):
                calls = {
                    m: functools.partial(getattr(m, method), x, *rest) for m, x in inputs.items()
                }
                seconds, _ = time_interleaved(calls, runs)
                ratios.append(seconds[peer] / seconds[ours])
        report.add(name, *ratios)
    yield report.add_summary()


SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

job, path = sys.argv[1:]
table = pd.read_csv(path, engine="pyarrow") if path.endswith("csv") else pd.read_parquet(path)
y = table.pop("y")
if job == "fit":
    pickle.dump(DecisionTreeClassifier(max_depth=8).fit(table, y), open("model.pickle", "wb"))
else:
    pd.Series(pickle.load(open("model.pickle", "rb")).predict(table)).to_csv("out.csv", index=False)
"""


def compare_command_line(_names, runs):
    report = Report(
        "Command line", "file", "fit: s", "fit: vs script", "predict: s", "predict: vs script"
    )
    tree = "--target=y", "--set=ccp_alpha=0", "--set=max_depth=8", "--folds=0", "--save=model.ftree"
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for n_rows, suffix in itertools.product((150, 500_000), ("csv", "parquet")):
            X, y = datasets.generate("classification", n_rows, seed=1)
            path, cells = f"{folder}/table.{suffix}", []
            table = pl.DataFrame(X).with_columns(y=y)
            getattr(table, f"write_{suffix}")(path)
            for job, ours in (
                ("fit", [path, *tree]),
                ("predict", ["model.ftree", path, "-oout.csv"]),
            ):
                commands = {
                    "ours": ["-m", "fasttree", job, *ours],
                    "peer": ["-c", SCRIPT, job, path],
                }
                seconds, _ = time_interleaved(
                    {k: functools.partial(run, [sys.executable, *c]) for k, c in commands.items()},
                    runs,
                )
                cells += f"{seconds['ours']:.2f}", seconds["peer"] / seconds["ours"]
            report.add(f"{n_rows:,} rows, {suffix}", *cells)
    yield report


def compare_large_tree(_names, runs):
    report = Report(
        "Operations on a large tree", "job", "20,000 rows: ms", "200,000 rows: ms", "ratio"
    )
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ftree")
        for n_rows in 20_000, 200_000:
            X, y = datasets.generate("classification", n_rows)
            model = ft.DecisionTreeClassifier().fit(X, y)
            calls = {
                "save": functools.partial(model.save, path),
                "load": functools.partial(ft.load, path),
                "pruning path": functools.partial(model.cost_complexity_pruning_path, X, y),
                "to_sql": functools.partial(model.to_sql, "rows"),
            }
            for name in "to_text", "to_rules", "to_dot", "to_html", "to_onnx", "plot":
                calls[name] = getattr(model, name)
            seconds.append(time_interleaved(calls, runs)[0])
    for job, (small, large) in {job: [each[job] for each in seconds] for job in calls}.items():
        report.add(job, f"{small * 1e3:.0f}", f"{large * 1e3:.0f}", large / small)
    yield report
