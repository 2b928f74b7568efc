"""Awkward shapes of table, each form of input, and what is done with a large model afterwards."""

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

import fasttree as ft

from .timing import THREADS, Report, in_turn

N_ROWS = 60_000
SHARED = {"n_jobs": THREADS, "random_state": 0}
FAMILIES = "tree", "forest", "AdaBoost", "boosting"


def rivals(family, n_rows, task):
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


def changed(change, task="classes"):
    X, y = datasets.generate(task, N_ROWS, seed=1)
    return change(X), y


def a_tenth_full(X):
    return scipy.sparse.csr_matrix(X * (X > 1.28))


def in_order():
    X, y = changed(np.asarray)
    order = np.lexsort((X[:, 0], y))
    return X[order], y[order]


def many_categories():
    X, y = datasets.generate("classes", 400_000, 4, seed=1)
    codes = np.random.default_rng(1).integers(0, 100_000, len(y))
    frame = pd.DataFrame(X).add_prefix("x").assign(c=pd.Categorical(codes))
    return frame, y ^ (codes % 5 == 0)


SHAPES = {
    "float32, by row": lambda: changed(np.asarray),
    "float32, by column": lambda: changed(np.asfortranarray),
    "float64, by row": lambda: changed(lambda X: X.astype(float)),
    "float64, by column": lambda: changed(lambda X: np.asfortranarray(X, float)),
    "pandas": lambda: changed(lambda X: pd.DataFrame(X).add_prefix("x")),
    "polars": lambda: changed(pl.DataFrame),
    "sparse, a tenth full": lambda: changed(a_tenth_full),
    "values, polars": lambda: changed(pl.DataFrame, "values"),
    "values, sparse": lambda: changed(a_tenth_full, "values"),
    "half missing": lambda: changed(lambda X: np.where(X[::-1] > 0, np.nan, X)),
    "sorted rows": in_order,
    "heavy ties": lambda: changed(lambda X: (X / 2).round()),
    "weights": lambda: (*changed(np.asarray), np.random.default_rng(1).exponential(size=N_ROWS)),
    "5,000 columns": lambda: datasets.generate("classes", 1000, 5000, seed=1),
    "100,000 categories": many_categories,
    "text, 100,000 by 100,000": lambda: datasets.words(100_000),
    "369 classes": lambda: datasets.clusters(369, 20)[:2],
    "150 rows": lambda: datasets.generate("classes", 150, seed=1),
    "5,000,000 rows of 4": lambda: datasets.generate("classes", 5_000_000, 4, seed=1),
}


def as_peer_takes(X, family):
    if family == "AdaBoost" and isinstance(X, np.ndarray):  # it refuses gaps
        return np.nan_to_num(X)
    return datasets.with_codes(X) if isinstance(X, pd.DataFrame) and family != "boosting" else X


def race_wide(_tables, runs):
    jobs = [f"{family}: {job}" for family in FAMILIES for job in ("fit", "predict")]
    report = Report("Other shapes and forms", "table", *jobs)
    for name, make in SHAPES.items():
        (X, *others), ratios = make(), []
        classifies = others[0].dtype.kind != "f"
        task, predict = ("Classifier", "predict_proba") if classifies else ("Regressor", "predict")
        for family in FAMILIES:
            ours, peer = rivals(family, X.shape[0], task)
            inputs = {ours: X, peer: as_peer_takes(X, family)}
            for method, rest in ("fit", others), (predict, ()):
                calls = {
                    m: functools.partial(getattr(m, method), x, *rest) for m, x in inputs.items()
                }
                seconds, _ = in_turn(calls, runs)
                ratios.append(seconds[peer] / seconds[ours])
        report.add(name, *ratios)
    report.close()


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


def race_command_line(_tables, runs):
    report = Report("From the shell", "file", "fit: s", "vs a script", "predict: s", "vs a script")
    tree = "--target=y", "--set=ccp_alpha=0", "--set=max_depth=8", "--folds=0", "--save=model.ftree"
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        for n_rows, suffix in itertools.product((150, 500_000), ("csv", "parquet")):
            X, y = datasets.generate("classes", n_rows, seed=1)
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
                seconds, _ = in_turn(
                    {k: functools.partial(run, [sys.executable, *c]) for k, c in commands.items()},
                    runs,
                )
                cells += f"{seconds['ours']:.2f}", seconds["peer"] / seconds["ours"]
            report.add(f"{n_rows:,} rows, {suffix}", *cells)


def race_afterwards(_tables, runs):
    report = Report("A large tree, afterwards", "job", "ms", "ms, 10x rows", "time, 10x rows")
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.ftree")
        for n_rows in 20_000, 200_000:
            X, y = datasets.generate("classes", n_rows)
            model = ft.DecisionTreeClassifier().fit(X, y)
            calls = {
                "save": functools.partial(model.save, path),
                "load": functools.partial(ft.load, path),
                "pruning path": functools.partial(model.cost_complexity_pruning_path, X, y),
                "to_sql": functools.partial(model.to_sql, "rows"),
            }
            for name in "to_text", "to_rules", "to_dot", "to_html", "to_onnx", "plot":
                calls[name] = getattr(model, name)
            seconds.append(in_turn(calls, runs)[0])
    for job, (small, large) in {job: [each[job] for each in seconds] for job in calls}.items():
        report.print([job, f"{small * 1e3:.0f}", f"{large * 1e3:.0f}", large / small])
