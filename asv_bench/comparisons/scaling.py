"""Memory, growth with size, a busy core and Ctrl-C. Needs Linux."""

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

import fasttree as ft

from .timing import THREADS, Report, in_own_process, in_turn

MODELS = {
    "CART, classes": (ft.DecisionTreeClassifier, "classes"),
    "CART, values": (ft.DecisionTreeRegressor, "values"),
    "C4.5": (ft.C45Classifier, "classes"),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(cls, make, runs):
    """Seconds (None without runs), peak megabytes above the input, and the megabytes allowed."""
    X, y = make()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, model = megabytes("VmRSS"), cls(n_jobs=THREADS).fit(X, y)
    peak = megabytes("VmHWM") - before
    seconds = in_turn({"fit": lambda: model.fit(X, y)}, runs)[0]["fit"] if runs else None
    trees, n_copies = ([model.tree_], 4) if hasattr(model, "tree_") else (model.trees_, 2)
    per_row = 48
    if hasattr(model, "train_loss_"):
        n_copies, per_row = 1, 48 + 16 * getattr(model, "n_classes_", 1)
    size = sum(array.nbytes for tree in trees for array in tree.arrays.values())
    as_float32 = X.size * (8 if scipy.sparse.issparse(X) else 4)  # a stored entry has an index
    return seconds, peak, (n_copies * as_float32 + size + per_row * len(y)) / 2**20


def seconds_to_stop(fit, delay):
    """From Ctrl-C, sent `delay` seconds into the fit, to the exception; 0 if the fit ends first."""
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


def report_growth(title, cases, runs):
    report = Report(
        title, "model", "rows", "s", "peak MB", "allowed MB", "time, 10x rows", "memory, 10x rows"
    )
    for name, cls, make, n in cases:
        small, large = (
            in_own_process(measure, cls, functools.partial(make, k), runs) for k in (n, 10 * n)
        )
        for k, (seconds, peak, allowed), growth in (
            (n, small, ["", ""]),
            (10 * n, large, [large[0] / small[0], large[1] / small[1]]),
        ):
            report.add(name, f"{k:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{allowed:.0f}", *growth)


def report_sharing(title, models, runs):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    report = Report(title, "model", "with a busy core", "slowest Ctrl-C: s")
    for name, (cls, task) in models.items():
        fit = functools.partial(cls(n_jobs=THREADS).fit, *datasets.generate(task, 200_000))
        alone, _ = in_turn({"fit": fit}, 2 * runs + 1)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            crowded, _ = in_turn({"fit": fit}, 2 * runs + 1)
            rival.kill()
        fit = functools.partial(cls(n_jobs=THREADS).fit, *datasets.generate(task, 2_000_000))
        slowest = max(seconds_to_stop(fit, delay) for delay in (0.1, 0.4, 0.8, 1.5, 3, 5))
        report.add(name, crowded["fit"] / alone["fit"], f"{slowest:.2f}")


def race_scale(_tables, runs):
    shallow = functools.partial(ft.DecisionTreeClassifier, max_depth=20)
    sparse = "CART, sparse, depth 20", shallow, datasets.text_like, 10_000
    report_growth("Growth", [*generated_cases(MODELS), sparse], runs)
    report_sharing("Sharing the machine", MODELS, runs)


def race_boosting_scale(_tables, runs):
    classes, values = (
        functools.partial(cls, n_estimators=50)
        for cls in (ft.GradientBoostingClassifier, ft.GradientBoostingRegressor)
    )
    models = {"boosting, classes": (classes, "classes"), "boosting, values": (values, "values")}
    sparse = "boosting, sparse", classes, datasets.text_like, 10_000
    default = generated_cases({"boosting by default": (ft.GradientBoostingClassifier, "classes")})
    report_growth("Boosting's growth", [*generated_cases(models), sparse, *default], runs)
    report_sharing("Boosting sharing the machine", models, runs)
