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
from results import Report

import fasttree as ft

from .timing import THREADS

PASSES = 3
DATASETS = "hasy_369", "omniglot_1623"
CLASS_COUNTS = 100, 1000, 10_000, 100_000
MAX_CLASSES_FOR_SLOW_MODELS = 1000  # ten times as many take them minutes
MAX_REPEATED_SECONDS = 4
OURS, PEER, ONE_AGAINST_ALL = "Recall Tree", "Vowpal Wabbit's recall tree", "one-against-all"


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
    predict, predicted = timed(model.predict, X_held)
    return Result(fit, predict, np.mean(predicted == y_held))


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
    # Enough hash bits for a scorer and two routers per class, with few collisions.
    bits = max(18, (4 * n_classes * X.shape[1]).bit_length())
    with tempfile.TemporaryDirectory() as folder:
        train, held, model, predicted = (str(Path(folder, name)) for name in "abcd")
        write_examples(train, X, y)
        write_examples(held, X_held, y_held)
        options = f"--recall_tree {n_classes} --loss_function logistic -b {bits} --passes {PASSES}"
        fit = run(*options.split(), "--holdout_off", "-c", "-d", train, "-f", model)
        loading = run("-t", "-i", model)
        predict = run("-t", "-i", model, "-d", held, "-p", predicted) - loading
        return Result(fit, predict, np.mean(np.loadtxt(predicted) == y_held + 1))


def run_interleaved(models, data, runs):
    """Return each model's median result. A model of None stands for Vowpal Wabbit."""
    results = {name: [] for name in models}
    for _ in range(runs):
        for name, model in models.items():
            if not results[name] or results[name][0].fit < MAX_REPEATED_SECONDS:
                results[name].append(run_ours(model, *data) if model else run_peer(*data))
    return {
        name: Result(*map(statistics.median, zip(*(vars(r).values() for r in each), strict=True)))
        for name, each in results.items()
    }


def compare_recall(names, runs):
    headings = "dataset", "model", "fit: s", "predict: µs per row", "accuracy", "relative fit time"
    report = Report("Many classes, public datasets", *headings)
    models = {
        OURS: linear(),
        f"{OURS}, default passes": linear(n_passes=None),
        f"{OURS}, one thread": linear(n_jobs=1),
        PEER: None,
        ONE_AGAINST_ALL: linear(max_depth=0),
        "random forest": ft.RandomForestClassifier(n_jobs=THREADS, random_state=0),
    }
    for dataset in [name for name in DATASETS if name in names]:
        frame, y = datasets.load(dataset)
        X, n = datasets.as_array(frame), len(y) * 3 // 4
        results = run_interleaved(models, (X[:n], y[:n], X[n:], y[n:]), runs)
        for name, r in results.items():
            cells = f"{r.fit:.2f}", f"{r.predict / (len(y) - n) * 1e6:.2f}", f"{r.accuracy:.1%}"
            report.add(dataset, name, *cells, r.fit / results[OURS].fit)
    yield report


def compare_recall_scaling(_names, runs):
    headings = "classes", "model", "fit: µs per row and pass", "predict: µs per row", "accuracy"
    report = Report("Many classes, generated clusters", *headings)
    for n_classes in CLASS_COUNTS:
        X, y, X_held, _ = data = datasets.clusters(n_classes)
        models = {OURS: linear(), PEER: None, ONE_AGAINST_ALL: linear(max_depth=0)}
        if n_classes > MAX_CLASSES_FOR_SLOW_MODELS:
            models = {OURS: linear()}
        for name, r in run_interleaved(models, data, runs).items():
            each = r.fit / len(y) / PASSES, r.predict / len(X_held)
            cells = [f"{seconds * 1e6:.2f}" for seconds in each]
            report.add(f"{n_classes:,}", name, *cells, f"{r.accuracy:.1%}")
        if n_classes == 10 * MAX_CLASSES_FOR_SLOW_MODELS:  # beyond, each would take hours
            report.add(f"{n_classes:,}", PEER, "", "", f"{run_peer(*data).accuracy:.1%}")
            accuracy = f"{run_ours(linear(max_depth=0), *data).accuracy:.1%}"
            report.add(f"{n_classes:,}", ONE_AGAINST_ALL, *time_one_against_all(X, y), accuracy)
    yield report


def time_one_against_all(X, y, n_rows=1000):
    """One-against-all's microseconds per row, once it has seen every class."""
    classes, firsts = np.unique(y, return_index=True)
    model = linear(max_depth=0).partial_fit(X[firsts], classes, classes=classes)
    fit, predict = (
        timed(model.partial_fit, X[:n_rows], y[:n_rows]),
        timed(model.predict, X[:n_rows]),
    )
    return [f"{seconds / n_rows * 1e6:.2f}" for seconds, _ in (fit, predict)]
