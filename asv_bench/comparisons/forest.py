"""Forests against scikit-learn's, YDF's and oneDAL's, which bins each column into 256."""

import functools
import tempfile
from pathlib import Path

import lignum
import numpy as np
import sklearn.ensemble
import sklearnex.ensemble
import ydf
from benchmarks import datasets
from results import Report

import fasttree as ft

from .cart import score_of, train_ydf
from .timing import THREADS, time_interleaved
from .xgboost_format import as_xgboost_json

MAX_TREES = 20
MAX_FIT_SECONDS = 6
MAX_MODEL_BYTES = 2e9


def fit_with(library, X, y, n_trees, kind="RandomForest", n_jobs=THREADS):
    cls = getattr(library, kind + ("Regressor" if y.dtype.kind == "f" else "Classifier"))
    return cls(n_trees, n_jobs=n_jobs, random_state=0).fit(X, y).predict


fit_fasttree = functools.partial(fit_with, ft)
fit_sklearn = functools.partial(fit_with, sklearn.ensemble)


def fit_onedal(X, y, n_trees):
    predict = fit_with(sklearnex.ensemble, X, y, n_trees)
    if not hasattr(predict.__self__, "_onedal_estimator"):
        raise RuntimeError("oneDAL passed this fit on to scikit-learn")
    return predict


def fit_ydf(X, y, n_trees):
    """Use the same depth and the same number of features per split as the other libraries."""
    n_drawn = -1 if y.dtype.kind == "f" else int(np.sqrt(X.shape[1]))
    return train_ydf(
        ydf.RandomForestLearner,
        X,
        y,
        num_trees=n_trees,
        max_depth=-1,
        num_candidate_attributes=n_drawn,
        compute_oob_performances=False,
    )


def as_lignum(forest):
    """A regression or two-class forest as a sum of trees. Compiling it would take minutes."""
    values = [tree.value.reshape(tree.n_nodes, -1)[:, -1:] for tree in forest.trees_]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(as_xgboost_json(forest.trees_, values, 1))
        return functools.partial(lignum.load(str(path)).predict, n_jobs=THREADS)


def count_trees(peers, X, y):
    """Return as many trees as every peer has time and memory for, in equal numbers per thread."""
    trials = {name: functools.partial(fit, X, y, THREADS) for name, fit in peers.items()}
    in_time = MAX_FIT_SECONDS / max(time_interleaved(trials, 1)[0].values())
    n_values = 1 if y.dtype.kind == "f" else y.max() + 1
    in_memory = MAX_MODEL_BYTES / (
        THREADS * len(y) * n_values * 8
    )  # a peer's node lists every class
    return THREADS * max(1, int(min(MAX_TREES / THREADS, in_time, in_memory)))


class EnsembleCase:
    """The fits on one dataset. fasttree gets both the array and the frame; peers get the array."""

    def __init__(self, name, ours, peers, n_trees=None):
        frame, self.y = datasets.load(name)
        array, self.n = datasets.as_filled_array(frame), len(self.y) * 4 // 5
        self.inputs = {"array": array, "frame": frame, **dict.fromkeys(peers, array)}
        self.n_trees = n_trees or count_trees(peers, array[: self.n], self.y[: self.n])
        for X in (array, frame):  # a first call imports modules
            ours(X[:500], self.y[:500], THREADS)
        self.fits = {
            k: functools.partial(fit, self.inputs[k][: self.n], self.y[: self.n], self.n_trees)
            for k, fit in {"array": ours, "frame": ours, **peers}.items()
        }

    def scores(self, models):
        held_out = {k: X[self.n :] for k, X in self.inputs.items()}
        scores = (score_of(self.y[self.n :], models[k](X)) for k, X in held_out.items())
        return " / ".join(f"{score:.3f}" for score in scores)


def fit_headings(peers):
    figures = "ms", *(f"vs {peer}" for peer in peers)
    return *(f"{form}: {figure}" for form in ("array", "frame") for figure in figures), "scores"


def fit_cells(seconds, peers):
    for form in ("array", "frame"):
        yield f"{seconds[form] * 1e3:.0f}"
        yield from (seconds[peer] / seconds[form] for peer in peers)


def compare_fits(title, ours, peers, names, runs):
    def run(name):  # in a function, so that one dataset's models are freed before the next
        case = EnsembleCase(name, ours, peers)
        seconds, models = time_interleaved(case.fits, runs)
        return str(case.n_trees), *fit_cells(seconds, peers), case.scores(models)

    report = Report(title, "dataset", "trees", *fit_headings(peers))
    for name in datasets.without_largest(names):
        report.add(name, *run(name))
    yield report.add_summary()


def compare_forest(names, runs):
    peers = {"scikit-learn": fit_sklearn, "oneDAL": fit_onedal}
    return compare_fits("Fit a random forest", fit_fasttree, peers, names, runs)


def compare_extra_trees(names, runs):
    ours, peer = (functools.partial(fit, kind="ExtraTrees") for fit in (fit_fasttree, fit_sklearn))
    return compare_fits("Fit extra trees", ours, {"scikit-learn": peer}, names, runs)


def compare_forest_predict(names, runs):
    peers = {"scikit-learn": fit_sklearn, "oneDAL": fit_onedal, "YDF": fit_ydf}

    def run(name):
        case = EnsembleCase(name, fit_fasttree, peers)
        predicts = {k: fit() for k, fit in case.fits.items()}
        calls = {k: functools.partial(each, case.inputs[k]) for k, each in predicts.items()}
        forest, X = predicts["array"].__self__, case.inputs["array"]
        if datasets.trees_per_round(case.y) == 1:
            calls["lignum"] = functools.partial(as_lignum(forest), X)
        rivals = calls.keys() - {"array", "frame"}
        if hasattr(forest, "predict_proba"):
            calls["probabilities"] = functools.partial(forest.predict_proba, X)
        seconds, _ = time_interleaved(calls, 2 * runs + 1, pause=0.03)
        fastest = min(rivals, key=seconds.get)
        yield from (str(case.n_trees), fastest)
        for form in ("array", "frame"):
            yield from (f"{seconds[form] * 1e3:.1f}", seconds[fastest] / seconds[form])
        yield f"{seconds['probabilities'] * 1e3:.1f}" if "probabilities" in calls else ""

    report = Report(
        "Predict with a random forest", "dataset", "trees", "fastest library",
        "array: ms", "array: vs fastest", "frame: ms", "frame: vs fastest", "predict_proba: ms",
    )  # fmt: skip
    for name in datasets.without_largest(names):
        report.add(name, *run(name))
    yield report.add_summary()
