"""CART against scikit-learn, YDF and oneDAL."""

import functools
import logging
import statistics
import subprocess
import sys
import timeit

import numpy as np
import sklearn.datasets
import sklearn.metrics
import sklearn.tree
import sklearnex.ensemble
import ydf
from benchmarks import datasets

import fasttree as ft

from .timing import THREADS, Report, in_turn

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
    def columns(table):
        return {"x": table} if isinstance(table, np.ndarray) else table

    regression = y.dtype.kind == "f"
    learner = ydf.CartLearner(
        label="y",
        task=ydf.Task.REGRESSION if regression else ydf.Task.CLASSIFICATION,
        max_depth=-1 if depth is None else depth + 1,  # YDF counts the root
        min_examples=1,
        validation_ratio=0.0,  # no pruning
        num_threads=THREADS,
    )
    model = learner.train({"x": X, "y": y} if isinstance(X, np.ndarray) else X.assign(y=y))
    if regression:
        return lambda table: model.predict(columns(table), num_threads=THREADS)
    classes = np.array(model.label_classes(), int)

    def predict(table):
        shares = model.predict(columns(table), num_threads=THREADS)
        return classes[shares.argmax(axis=1) if shares.ndim == 2 else (shares > 0.5).astype(int)]

    return predict


def quality(y, predicted):
    metric = sklearn.metrics.r2_score if y.dtype.kind == "f" else sklearn.metrics.accuracy_score
    return metric(y, predicted)


def inputs(name, form):
    """The table as each library gets it, and the target."""
    frame, y = datasets.load(name)
    if form == "array":
        array = datasets.as_array(frame)
        return dict.fromkeys(["fasttree", "scikit-learn", "YDF", "oneDAL"], array), y
    coded = datasets.with_codes(frame)
    return {"fasttree": frame, "scikit-learn": coded, "YDF": frame, "oneDAL": coded}, y


def race_fit(tables, runs):
    fits = {"fasttree": fit_fasttree, "scikit-learn": fit_sklearn, "YDF": fit_ydf}
    for form in ("array", "frame"):
        report = Report(
            f"Fit, {form} input",
            "table", "full: ms", "vs scikit-learn", "vs YDF", "scores",
            "depth 8: ms", "vs scikit-learn", "vs YDF", "scores",
        )  # fmt: skip
        for name in tables:
            X, y = inputs(name, form)
            if form == "frame" and name.endswith("2m"):  # the same numbers as its array
                continue
            n, cells = len(y) * 4 // 5, []
            for depth in (None, 8):
                calls = {
                    k: functools.partial(fit, X[k][:n], y[:n], depth) for k, fit in fits.items()
                }
                seconds, models = in_turn(calls, runs)
                scores = (quality(y[n:], models[k](X[k][n:])) for k in fits)
                ours = seconds["fasttree"]
                cells += [
                    f"{ours * 1e3:.1f}",
                    seconds["scikit-learn"] / ours,
                    seconds["YDF"] / ours,
                ]
                cells.append(" / ".join(f"{score:.3f}" for score in scores))
            report.add(name, *cells)
        report.close()


def race_predict(tables, runs):
    fits = {"fasttree": fit_fasttree, "scikit-learn": fit_sklearn, "YDF": fit_ydf}
    report = Report(
        "Predict with a full tree",
        "table", "array: ms", "vs fastest", "which is", "frame: ms", "vs fastest", "which is",
    )  # fmt: skip
    for name in tables:
        if name.endswith("2m"):  # the peers need minutes to fit what is not being timed
            continue
        cells = []
        for form in ("array", "frame"):
            X, y = inputs(name, form)
            n = len(y) * 4 // 5
            calls = {
                k: functools.partial(fit(X[k][:n], y[:n], None), X[k])
                for k, fit in {**fits, "oneDAL": fit_onedal}.items()
            }
            seconds, _ = in_turn(calls, 3 * runs)
            ours = seconds.pop("fasttree")
            fastest = min(seconds, key=seconds.get)
            cells += [f"{ours * 1e3:.2f}", seconds[fastest] / ours, fastest]
        report.add(name, *cells)
    report.close()


def race_small(_tables, runs):
    def each(call):
        return statistics.median(timeit.repeat(call, number=200, repeat=3 * runs)) / 200

    report = Report("Small jobs", "job", "µs", "vs fastest peer")
    for task in ("classes", "values"):
        X, y = datasets.generate(task, 20_000)
        row = X[:1]
        peer = min(
            each(functools.partial(f(X, y, None), row)) for f in (fit_sklearn, fit_onedal, fit_ydf)
        )
        named = fit_fasttree({f"x{i}": column for i, column in enumerate(X.T)}, y, None)
        record = {f"x{i}": value for i, value in enumerate(row[0].tolist())}
        for form, given in ("array", row), ("dict", record):
            ours = each(functools.partial(named, given))
            report.add(f"predict one row, {task}, {form}", f"{ours * 1e6:.1f}", peer / ours)

    iris = sklearn.datasets.load_iris(return_X_y=True)
    small = {
        "iris": iris,
        "iris frame": sklearn.datasets.load_iris(return_X_y=True, as_frame=True),
        **{f"28 columns, {task}": datasets.generate(task, 150) for task in ("classes", "values")},
        "4 columns, values": datasets.generate("values", 150, 4),
    }
    for name, (X, y) in small.items():
        ours, peer = (each(functools.partial(f, X, y, None)) for f in (fit_fasttree, fit_sklearn))
        report.add(f"fit 150 rows, {name}", f"{ours * 1e6:.0f}", peer / ours)

    statements = "import numpy", "import fasttree", "from fasttree import DecisionTreeClassifier"
    imports = {
        statement: functools.partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        for statement in statements
    }
    seconds, _ = in_turn(imports, 5 * runs)
    for statement in statements[1:]:
        ratio = seconds[statement] / seconds["import numpy"]
        print(f"\n`{statement}` takes {ratio:.2f} times as long as `import numpy`.")
