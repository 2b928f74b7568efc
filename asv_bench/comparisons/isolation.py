"""The isolation forest against scikit-learn's, both with their defaults."""

from functools import partial

import numpy as np
import pandas as pd
from benchmarks import datasets
from joblib import parallel_config
from results import MEAN, Report
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

import fasttree as ft

from .timing import THREADS, time_interleaved

N_SEEDS = 20
MAX_USUAL_ROWS, USUAL_ROWS_PER_OUTLIER = 4000, 20
RARE_CLASSES = {  # the tables of at least two classes, by whether they have categorical columns
    "numbers": "ann_thyroid letter magic pendigits protein_homology satimage shuttle spambase",
    "categories": "adult amazon_access bank_marketing connect4 coupons online_shoppers",
}


def fit_and_score(cls, X, seed=0):
    with parallel_config("threading", n_jobs=THREADS):  # scikit-learn scores on these threads
        return cls(n_jobs=THREADS, random_state=seed).fit(X).score_samples(X)


def compare_isolation(_names, runs):
    title = "Fit an isolation forest and score its rows"
    report = Report(title, "dataset", "rows", "columns", "ms", "vs scikit-learn")
    for name in sorted({*datasets.public_datasets(), *datasets.public_datasets("more")}):
        X = datasets.as_array(datasets.load(name)[0])
        calls = {
            cls: partial(fit_and_score, cls, X) for cls in (ft.IsolationForest, IsolationForest)
        }
        ours, theirs = time_interleaved(calls, runs)[0].values()
        report.add(name, *(f"{n:,}" for n in X.shape), f"{ours * 1e3:.1f}", theirs / ours)
    yield report.add_summary()


def labelled_outliers():
    for name, path in datasets.public_datasets("tasks").items():
        if name.endswith("_outliers"):
            frame = pd.read_parquet(path)
            yield name, frame.drop(columns="target"), frame["target"].to_numpy()


def rare_classes(names):
    """A sample of each table, in which a few rows of its rarest classes are the outliers."""
    for name in names.split():
        frame, y = datasets.load(name)
        by_count = np.argsort(np.bincount(y), kind="stable")
        is_rare = np.isin(y, by_count[: max(len(by_count) // 3, 1)])
        usual = np.flatnonzero(~is_rare)[:MAX_USUAL_ROWS]
        rows = np.append(usual, np.flatnonzero(is_rare)[: len(usual) // USUAL_ROWS_PER_OUTLIER])
        yield name, frame.iloc[rows], is_rare[rows]


def compare_isolation_quality(_names, _runs):
    title = f"Area under the ROC curve of an isolation forest, mean of {N_SEEDS} seeds"
    report = Report(title, "dataset", "fasttree", "scikit-learn", "difference")
    groups = {"labelled outliers": labelled_outliers()}
    groups |= {f"rare classes, {kind}": rare_classes(n) for kind, n in RARE_CLASSES.items()}

    def add(name, areas):  # by library and seed
        ours, theirs = areas.mean(axis=1)
        error = np.sqrt(areas.var(axis=1, ddof=1).sum() / N_SEEDS)
        report.add(name, f"{ours:.4f}", f"{theirs:.4f}", f"{ours - theirs:+.4f} ± {error:.4f}")

    for group, tables in groups.items():
        found = []
        for name, frame, y in tables:
            sides = (ft.IsolationForest, frame), (IsolationForest, datasets.as_array(frame))
            areas = [
                [
                    roc_auc_score(y, -cls(random_state=s).fit(X).score_samples(X))
                    for s in range(N_SEEDS)
                ]
                for cls, X in sides
            ]
            found.append(np.array(areas))
            add(name, found[-1])
        add(f"{MEAN} of {group}", np.mean(found, axis=0))
    yield report
