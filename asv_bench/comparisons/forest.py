"""Forests against scikit-learn's, YDF's and oneDAL's, which bins each column into 256."""

import functools

import numpy as np
import sklearn.ensemble
import sklearnex.ensemble
import ydf
from benchmarks import datasets

import fasttree as ft

from .cart import quality, train_ydf
from .timing import THREADS, Report, in_turn

MAX_TREES = 20
LONGEST_FIT = 6  # seconds
LARGEST_MODEL = 2e9  # bytes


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
    """As deep as the others' forests, and with as many columns for each split."""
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


def count_trees(peers, X, y):
    """As many as every peer has time and room for, and the same number for each thread."""
    if len(y) > 1_000_000:  # even a trial would take too long
        return THREADS
    trials = {name: functools.partial(fit, X, y, THREADS) for name, fit in peers.items()}
    in_time = LONGEST_FIT / max(in_turn(trials, 1)[0].values())
    n_values = 1 if y.dtype.kind == "f" else y.max() + 1
    in_room = LARGEST_MODEL / (THREADS * len(y) * n_values * 8)  # a peer's node lists every class
    return THREADS * max(1, int(min(MAX_TREES / THREADS, in_time, in_room)))


class Heat:
    """One table. fasttree runs twice, on the array and on the frame; the peers get the array."""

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
        scores = (quality(self.y[self.n :], models[k](X)) for k, X in held_out.items())
        return " / ".join(f"{score:.3f}" for score in scores)


def fit_headings(peers):
    ratios = [f"vs {peer}" for peer in peers]
    return "array: ms", *ratios, "frame: ms", *ratios, "scores"


def fit_cells(seconds, peers):
    for form in ("array", "frame"):
        yield f"{seconds[form] * 1e3:.0f}"
        yield from (seconds[peer] / seconds[form] for peer in peers)


def race_fits(title, ours, peers, tables, runs):
    def run(name):  # in a function, so that one table's models are freed before the next
        heat = Heat(name, ours, peers)
        seconds, models = in_turn(heat.fits, runs)
        return str(heat.n_trees), *fit_cells(seconds, peers), heat.scores(models)

    report = Report(title, "table", "trees", *fit_headings(peers))
    for name in tables:
        report.add(name, *run(name))
    report.close()


def race_forest(tables, runs):
    peers = {"scikit-learn": fit_sklearn, "oneDAL": fit_onedal}
    race_fits("Fit a random forest", fit_fasttree, peers, tables, runs)


def race_extra_trees(tables, runs):
    ours, peer = (functools.partial(fit, kind="ExtraTrees") for fit in (fit_fasttree, fit_sklearn))
    race_fits("Fit extra trees", ours, {"scikit-learn": peer}, tables, runs)


def race_forest_predict(tables, runs):
    peers = {"scikit-learn": fit_sklearn, "oneDAL": fit_onedal, "YDF": fit_ydf}

    def run(name):
        heat = Heat(name, fit_fasttree, peers)
        calls = {k: functools.partial(fit(), heat.inputs[k]) for k, fit in heat.fits.items()}
        seconds, _ = in_turn(calls, 2 * runs + 1)
        fastest = min(peers, key=seconds.get)
        yield from (str(heat.n_trees), fastest)
        for form in ("array", "frame"):
            yield from (f"{seconds[form] * 1e3:.1f}", seconds[fastest] / seconds[form])

    report = Report(
        "Predict with a random forest",
        "table", "trees", "fastest peer", "array: ms", "vs fastest", "frame: ms", "vs fastest",
    )  # fmt: skip
    for name in tables:
        if not name.endswith("2m"):  # the peers need minutes to fit what is not being timed
            report.add(name, *run(name))
    report.close()
