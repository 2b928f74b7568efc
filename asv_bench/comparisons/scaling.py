"""Memory, scaling with rows, CPU contention and Ctrl-C. Needs Linux."""

import functools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import scipy.sparse
from benchmarks import datasets
from results import Report

import fasttree as ft

from .timing import THREADS, run_in_subprocess, time_interleaved

MODELS = {
    "CART, classification": (ft.DecisionTreeClassifier, "classification"),
    "CART, regression": (ft.DecisionTreeRegressor, "regression"),
    "C4.5": (ft.C45Classifier, "classification"),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(cls, make, runs):
    """Return seconds (None without runs), peak megabytes beyond the input, and the budget."""
    X, y = make()
    cls(n_jobs=THREADS).fit(X[:100], y[:100])  # a first fit imports modules
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, model = megabytes("VmRSS"), cls(n_jobs=THREADS).fit(X, y)
    peak = megabytes("VmHWM") - before
    seconds = time_interleaved({"fit": lambda: model.fit(X, y)}, runs)[0]["fit"] if runs else None
    trees, n_copies = ([model.tree_], 4) if hasattr(model, "tree_") else (model.trees_, 2)
    per_row = 48
    if hasattr(model, "train_loss_"):
        n_copies, per_row = 1, 48 + 16 * getattr(model, "n_classes_", 1)
    size = sum(array.nbytes for tree in trees for array in tree.arrays.values())
    as_float32 = X.size * (8 if scipy.sparse.issparse(X) else 4)  # a stored entry has an index
    return seconds, peak, (n_copies * as_float32 + size + per_row * len(y)) / 2**20


def seconds_to_stop(fit, delay):
    """Time the response to a Ctrl-C sent after `delay` seconds. Return 0 if the fit ends first."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    start = time.perf_counter()
    try:
        timer.start()
        fit()
        timer.cancel()
    except KeyboardInterrupt:
        return time.perf_counter() - start - delay
    return 0


def generated_cases(models):
    return [
        (name, cls, functools.partial(datasets.generate, task), 200_000)
        for name, (cls, task) in models.items()
    ]


def report_scaling(title, cases, runs):
    report = Report(
        title, "model", "rows", "s", "peak MB", "budget MB", "time, 10x rows", "memory, 10x rows"
    )
    for name, cls, make, n in cases:
        small, large = (
            run_in_subprocess(measure, cls, functools.partial(make, k), runs) for k in (n, 10 * n)
        )
        for k, (seconds, peak, budget), growth in (
            (n, small, ["", ""]),
            (10 * n, large, [large[0] / small[0], large[1] / small[1]]),
        ):
            report.add(name, f"{k:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{budget:.0f}", *growth)
    return report


def report_contention(title, models, runs):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    report = Report(title, "model", "slowdown with a busy core", "slowest Ctrl-C: s")
    for name, (cls, task) in models.items():
        fit = functools.partial(cls(n_jobs=THREADS).fit, *datasets.generate(task, 200_000))
        alone, _ = time_interleaved({"fit": fit}, 2 * runs + 1)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
            crowded, _ = time_interleaved({"fit": fit}, 2 * runs + 1)
            spinner.kill()
        fit = functools.partial(cls(n_jobs=THREADS).fit, *datasets.generate(task, 2_000_000))
        slowest = max(seconds_to_stop(fit, delay) for delay in (0.1, 0.4, 0.8, 1.5, 3, 5))
        report.add(name, crowded["fit"] / alone["fit"], f"{slowest:.2f}")
    return report


def compare_scaling(_names, runs):
    shallow = functools.partial(ft.DecisionTreeClassifier, max_depth=20)
    sparse = "CART, sparse, depth 20", shallow, datasets.text_like, 10_000
    yield report_scaling("Scaling of single trees", [*generated_cases(MODELS), sparse], runs)
    yield report_contention("Contention and Ctrl-C in single trees", MODELS, runs)


def compare_boosting_scaling(_names, runs):
    classifier, regressor = (
        functools.partial(cls, n_estimators=50)
        for cls in (ft.GradientBoostingClassifier, ft.GradientBoostingRegressor)
    )
    models = {
        "boosting, classification": (classifier, "classification"),
        "boosting, regression": (regressor, "regression"),
    }
    sparse = "boosting, sparse", classifier, datasets.text_like, 10_000
    default = generated_cases(
        {"boosting, defaults": (ft.GradientBoostingClassifier, "classification")}
    )
    yield report_scaling("Scaling of boosting", [*generated_cases(models), sparse, *default], runs)
    yield report_contention("Contention and Ctrl-C in boosting", models, runs)
