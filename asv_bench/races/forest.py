"""Random forests against scikit-learn's and oneDAL's, which bins each column into 256."""

import functools

import sklearn.ensemble
import sklearnex.ensemble
from benchmarks import datasets

import fasttree as ft

from .cart import quality
from .timing import THREADS, Report, in_turn

N_TREES = 20
LIBRARIES = {"fasttree": ft, "scikit-learn": sklearn.ensemble, "oneDAL": sklearnex.ensemble}


def fit(library, X, y):
    cls = library.RandomForestRegressor if y.dtype.kind == "f" else library.RandomForestClassifier
    return cls(N_TREES, n_jobs=THREADS, random_state=0).fit(X, y)


def race_forest(tables, runs):
    report = Report(
        f"Forests of {N_TREES} trees, array input",
        "table", "fit: ms", "vs scikit-learn", "vs oneDAL", "scores", "predict: ms", "vs faster",
    )  # fmt: skip
    for name in tables:
        if name.endswith("2m"):
            continue
        frame, y = datasets.load(name)
        X, n = datasets.as_array(frame), len(y) * 4 // 5
        fits = {
            k: functools.partial(fit, library, X[:n], y[:n]) for k, library in LIBRARIES.items()
        }
        seconds, models = in_turn(fits, runs)
        ours, *peers = seconds.values()
        cells = [f"{ours * 1e3:.0f}", *(peer / ours for peer in peers)]
        seconds, answers = in_turn({k: functools.partial(models[k].predict, X) for k in fits}, runs)
        ours, *peers = seconds.values()
        cells.append(" / ".join(f"{quality(y[n:], answers[k][n:]):.3f}" for k in fits))
        report.add(name, *cells, f"{ours * 1e3:.1f}", min(peers) / ours)
    report.close()
