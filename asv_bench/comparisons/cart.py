"""CART against scikit-learn, YDF and oneDAL."""

import functools
import logging

import numpy as np
import sklearn.metrics
import sklearn.tree
import sklearnex.ensemble
import ydf
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, time_interleaved

ydf.verbose(0)
logging.getLogger("absl").setLevel(logging.ERROR)


def fit_fasttree(X, y, depth):
    cls = ft.DecisionTreeRegressor if y.dtype.kind == "f" else ft.DecisionTreeClassifier
    return cls(max_depth=depth, n_jobs=THREADS).fit(X, y).predict


def fit_sklearn(X, y, depth):
    trees = sklearn.tree
    cls = trees.DecisionTreeRegressor if y.dtype.kind == "f" else trees.DecisionTreeClassifier
    return cls(max_depth=depth, random_state=0).fit(X, y).predict


def fit_onedal(X, y, depth):
    """A forest of one tree on all rows and columns, which is how oneDAL offers a tree."""
    forests = sklearnex.ensemble
    cls = forests.RandomForestRegressor if y.dtype.kind == "f" else forests.RandomForestClassifier
    options = {"max_features": None, "bootstrap": False, "n_jobs": THREADS, "random_state": 0}
    return cls(1, max_depth=depth, **options).fit(X, y).predict


def fit_ydf(X, y, depth):
    max_depth = -1 if depth is None else depth + 1  # YDF counts the root
    return train_ydf(ydf.CartLearner, X, y, max_depth=max_depth, validation_ratio=0.0)  # unpruned


def train_ydf(learner_class, X, y, **options):
    """Return a function that predicts as scikit-learn's models do."""

    def columns(table):
        return {"x": table} if isinstance(table, np.ndarray) else table

    regression = y.dtype.kind == "f"
    task = ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION
    learner = learner_class(label="y", task=task, min_examples=1, num_threads=THREADS, **options)
    model = learner.train({"x": X, "y": y} if isinstance(X, np.ndarray) else X.assign(y=y))
    predict_raw = functools.partial(model.predict, num_threads=THREADS)
    try:
        predict_raw(columns(X[:1]))
    except ValueError:  # its fast engines limit the size of a tree
        predict_raw = functools.partial(predict_raw, use_slow_engine=True)
    if regression:
        return lambda table: predict_raw(columns(table))
    classes = np.array(model.label_classes(), int)

    def predict(table):
        proba = predict_raw(columns(table))
        return classes[proba.argmax(axis=1) if proba.ndim == 2 else (proba > 0.5).astype(int)]

    return predict


def score_of(y, predicted):
    metric = sklearn.metrics.r2_score if y.dtype.kind == "f" else sklearn.metrics.accuracy_score
    return metric(y, predicted)


def inputs(name, form):
    """Return the features as each library gets them, and the target."""
    frame, y = datasets.load(name)
    if form == "array":
        array = datasets.as_array(frame)
        return dict.fromkeys(["fasttree", "scikit-learn", "YDF", "oneDAL"], array), y
    coded = datasets.with_codes(frame)
    return {"fasttree": frame, "scikit-learn": coded, "YDF": frame, "oneDAL": coded}, y


def compare_fit(names, runs):
    fits = {"fasttree": fit_fasttree, "scikit-learn": fit_sklearn, "YDF": fit_ydf}
    for form in ("array", "frame"):
        report = Report(
            f"Fit CART, {form} input",
            "dataset", "full: ms", "full: vs scikit-learn", "full: vs YDF", "full: scores",
            "depth 8: ms", "depth 8: vs scikit-learn", "depth 8: vs YDF", "depth 8: scores",
        )  # fmt: skip
        for name in datasets.without_largest(names):
            X, y = inputs(name, form)
            n, cells = len(y) * 4 // 5, []
            for depth in (None, 8):
                calls = {
                    k: functools.partial(fit, X[k][:n], y[:n], depth) for k, fit in fits.items()
                }
                seconds, models = time_interleaved(calls, runs)
                scores = (score_of(y[n:], models[k](X[k][n:])) for k in fits)
                ours = seconds["fasttree"]
                cells += [
                    f"{ours * 1e3:.1f}",
                    seconds["scikit-learn"] / ours,
                    seconds["YDF"] / ours,
                ]
                cells.append(" / ".join(f"{score:.3f}" for score in scores))
            report.add(name, *cells)
        yield report.add_summary()


def compare_predict(names, runs):
    fits = {"fasttree": fit_fasttree, "scikit-learn": fit_sklearn, "YDF": fit_ydf}
    report = Report(
        "Predict with a fully grown tree", "dataset", "array: ms", "array: vs fastest",
        "array: fastest library", "frame: ms", "frame: vs fastest", "frame: fastest library",
    )  # fmt: skip
    for name in datasets.without_largest(names):
        cells = []
        for form in ("array", "frame"):
            X, y = inputs(name, form)
            n = len(y) * 4 // 5
            calls = {
                k: functools.partial(fit(X[k][:n], y[:n], None), X[k])
                for k, fit in {**fits, "oneDAL": fit_onedal}.items()
            }
            seconds, _ = time_interleaved(calls, 3 * runs)
            ours = seconds.pop("fasttree")
            fastest = min(seconds, key=seconds.get)
            cells += [f"{ours * 1e3:.2f}", seconds[fastest] / ours, fastest]
        report.add(name, *cells)
    yield report.add_summary()
