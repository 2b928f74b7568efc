"""One-row predictions, fits on 150 rows, and the import."""

import functools
import statistics
import subprocess
import sys
import timeit

import sklearn.datasets
import sklearn.ensemble
from benchmarks import datasets
from results import Report

from . import boosting, cart, forest
from .timing import time_interleaved

N_TREES = 100
BATCH_SECONDS = 0.05  # calls are timed in batches of about this length


def trees(*fits):
    return [functools.partial(fit, depth=None) for fit in fits]


def forests(*fits):
    return [functools.partial(fit, n_trees=N_TREES) for fit in fits]


def fit_sklearn_boosting(X, y, n_trees):
    model = getattr(sklearn.ensemble, "HistGradientBoosting" + boosting.estimator_suffix(y))
    return model(max_iter=n_trees).fit(X, y)


# On small jobs scikit-learn's threads can cost more than they save, so it also runs without them.
SKLEARN_FORESTS = forest.fit_sklearn, functools.partial(forest.fit_sklearn, n_jobs=1)

# fasttree comes first.
PREDICTORS = {
    "tree": trees(cart.fit_fasttree, cart.fit_sklearn, cart.fit_onedal, cart.fit_ydf),
    "forest": forests(forest.fit_fasttree, *SKLEARN_FORESTS, forest.fit_onedal, forest.fit_ydf),
    "boosting": forests(boosting.fit_fasttree, boosting.fit_lightgbm, boosting.fit_xgboost),
}
FITTERS = {
    "tree": trees(cart.fit_fasttree, cart.fit_sklearn),
    "forest": forests(forest.fit_fasttree, *SKLEARN_FORESTS),
    "boosting": forests(boosting.fit_fasttree, fit_sklearn_boosting),
}


def seconds_per_call(runs, function, *arguments):
    call = functools.partial(function, *arguments)
    number = 1 + int(BATCH_SECONDS / min(timeit.repeat(call, number=1, repeat=3)))
    return statistics.median(timeit.repeat(call, number=number, repeat=3 * runs)) / number


def report_one_row(report, runs, n_rows=5000):
    for model, (fit, *peers) in PREDICTORS.items():
        for task in ("classification", "regression"):
            X, y = datasets.generate(task, n_rows)
            row = X[:1]
            peer = min(seconds_per_call(runs, fit_peer(X, y), row) for fit_peer in peers)
            named = fit({f"x{i}": column for i, column in enumerate(X.T)}, y)
            record = {f"x{i}": value for i, value in enumerate(row[0].tolist())}
            for form, given in ("array", row), ("dict", record):
                ours = seconds_per_call(runs, named, given)
                job = f"{model}: predict one row, {task}, {form}"
                report.add(job, f"{ours * 1e6:.1f}", peer / ours)


def report_small_fits(report, runs):
    small = {
        "iris": sklearn.datasets.load_iris(return_X_y=True),
        "iris frame": sklearn.datasets.load_iris(return_X_y=True, as_frame=True),
        **{
            f"28 columns, {task}": datasets.generate(task, 150)
            for task in ("classification", "regression")
        },
        "4 columns, regression": datasets.generate("regression", 150, 4),
    }
    for model, fits in FITTERS.items():
        for name, (X, y) in small.items():
            ours, *peers = (seconds_per_call(runs, fit, X, y) for fit in fits)
            report.add(f"{model}: fit 150 rows, {name}", f"{ours * 1e6:.0f}", min(peers) / ours)


def report_imports(runs):
    statements = "import numpy", "import fasttree", "from fasttree import DecisionTreeClassifier"
    imports = {
        statement: functools.partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        for statement in statements
    }
    seconds, _ = time_interleaved(imports, 5 * runs)
    report = Report("Import time", "statement", "time / `import numpy`")
    for statement in statements[1:]:
        report.add(f"`{statement}`", f"{seconds[statement] / seconds['import numpy']:.2f}")
    return report


def compare_small(_names, runs):
    report = Report("Small jobs", "job", "µs", "vs fastest")
    report_one_row(report, runs)
    report_small_fits(report, runs)
    yield report
    yield report_imports(runs)
