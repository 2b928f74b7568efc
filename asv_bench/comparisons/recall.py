"""The Recall Tree against Vowpal Wabbit's, one-against-all and a forest.

Every linear model makes three passes. Vowpal Wabbit runs its own loop, on text files whose
writing is not timed; nor is the saving or loading of its model.
"""

import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import vowpalwabbit
from benchmarks import datasets

import fasttree as ft

from .timing import THREADS, Report

PASSES = 3
TABLES = "hasy_369", "omniglot_1623"
CLASS_COUNTS = 100, 1000, 10_000, 100_000
MOST_FOR_SLOW_MODELS = 1000  # classes; ten times as many take them minutes
LONGEST_REPEATED = 4  # seconds
OURS, PEER, FLAT = "Recall Tree", "Vowpal Wabbit's recall tree", "one-against-all"


@dataclass
class Result:
    fit: float
    predict: float
    accuracy: float


def timed(call, *arguments):
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def linear(**params):
    return ft.RecallTreeClassifier(n_passes=PASSES, n_jobs=THREADS, random_state=0).set_params(
        **params
    )


def run_ours(model, X, y, X_held, y_held):
    fit, _ = timed(model.fit, X, y)
    predict, answers = timed(model.predict, X_held)
    return Result(fit, predict, np.mean(answers == y_held))


def write_examples(path, X, y):
    """Labels count from 1, and zeros are left out."""
    with open(path, "w") as file:
        for label, row in zip(y.tolist(), X.tolist(), strict=True):
            cells = " ".join([f"{i}:{value:.4g}" for i, value in enumerate(row) if value])
            file.write(f"{label + 1} | {cells}\n")


def run_peer(X, y, X_held, y_held):
    def run(*options):
        seconds, workspace = timed(lambda: vowpalwabbit.Workspace(arg_list=["--quiet", *options]))
        workspace.finish()
        return seconds

    n_classes = int(max(y.max(), y_held.max())) + 1
    # Room for a scorer per class and as many as twice that of routers, with few collisions.
    bits = max(18, (4 * n_classes * X.shape[1]).bit_length())
    with tempfile.TemporaryDirectory() as folder:
        seen, held, model, answers = (str(Path(folder, name)) for name in "abcd")
        write_examples(seen, X, y)
        write_examples(held, X_held, y_held)
        options = f"--recall_tree {n_classes} --loss_function logistic -b {bits} --passes {PASSES}"
        fit = run(*options.split(), "--holdout_off", "-c", "-d", seen, "-f", model)
        loading = run("-t", "-i", model)
        predict = run("-t", "-i", model, "-d", held, "-p", answers) - loading
        return Result(fit, predict, np.mean(np.loadtxt(answers) == y_held + 1))


def in_turn(entrants, data, runs):
    """The median result of each."""
    results = {name: [] for name in entrants}
    for _ in range(runs):
        for name, entrant in entrants.items():
            if not results[name] or results[name][0].fit < LONGEST_REPEATED:
                results[name].append(run_ours(entrant, *data) if entrant else run_peer(*data))
    return {
        name: Result(*map(statistics.median, zip(*(vars(r).values() for r in each), strict=True)))
        for name, each in results.items()
    }


def race_recall(tables, runs):
    headings = "table", "model", "fit, s", "predict, µs a row", "accuracy", "fit time over ours"
    report = Report("Many classes: a shuffled quarter is held out", *headings)
    entrants = {
        OURS: linear(),
        f"{OURS}, default passes": linear(n_passes=None),
        f"{OURS}, one thread": linear(n_jobs=1),
        PEER: None,
        FLAT: linear(max_depth=0),
        "random forest": ft.RandomForestClassifier(n_jobs=THREADS, random_state=0),
    }
    for table in [name for name in TABLES if name in tables]:
        frame, y = datasets.load(table)
        X, n = datasets.as_array(frame), len(y) * 3 // 4
        results = in_turn(entrants, (X[:n], y[:n], X[n:], y[n:]), runs)
        for name, r in results.items():
            cells = f"{r.fit:.2f}", f"{r.predict / (len(y) - n) * 1e6:.2f}", f"{r.accuracy:.1%}"
            report.print([table, name, *cells, r.fit / results[OURS].fit])


def race_recall_scale(_tables, runs):
    headings = "classes", "model", "fit, µs a row and pass", "predict, µs a row", "accuracy"
    report = Report("Gaussian clusters in 32 columns, 40 rows each", *headings)
    for n_classes in CLASS_COUNTS:
        X, y, X_held, _ = data = datasets.clusters(n_classes)
        entrants = {OURS: linear(), PEER: None, FLAT: linear(max_depth=0)}
        if n_classes > MOST_FOR_SLOW_MODELS:
            entrants = {OURS: linear()}
        for name, r in in_turn(entrants, data, runs).items():
            each = r.fit / len(y) / PASSES, r.predict / len(X_held)
            cells = [f"{seconds * 1e6:.2f}" for seconds in each]
            report.print([f"{n_classes:,}", name, *cells, f"{r.accuracy:.1%}"])
        if n_classes == 10 * MOST_FOR_SLOW_MODELS:  # beyond, each would take hours
            report.print([f"{n_classes:,}", PEER, "", "", f"{run_peer(*data).accuracy:.1%}"])
            accuracy = f"{run_ours(linear(max_depth=0), *data).accuracy:.1%}"
            report.print([f"{n_classes:,}", FLAT, *sample_flat(X, y), accuracy])


def sample_flat(X, y, n_rows=1000):
    """One-against-all's microseconds per row, once it has met every class."""
    classes, firsts = np.unique(y, return_index=True)
    model = linear(max_depth=0).partial_fit(X[firsts], classes, classes=classes)
    fit, predict = (
        timed(model.partial_fit, X[:n_rows], y[:n_rows]),
        timed(model.predict, X[:n_rows]),
    )
    return [f"{seconds / n_rows * 1e6:.2f}" for seconds, _ in (fit, predict)]
