"""A forest's memory, file size, scaling with rows, CPU contention and Ctrl-C. Needs Linux."""

import functools
import pickle
import tempfile
from pathlib import Path

import numpy as np
import sklearn.ensemble
from benchmarks import datasets
from results import Report

import fasttree as ft

from .scaling import generated_cases, measure, report_contention, report_scaling
from .timing import THREADS, run_in_subprocess

DATASETS = (
    "hasy_369",
    "fashion_mnist_20k",
    "generated_classification_200k",
    "generated_regression_200k",
)
N_TREES = 20
N_TREES_SAVED = 2  # scikit-learn's take hundreds of megabytes each when there are many classes
N_TREES_SCALED = 10

MODELS = {
    "forest, classification": (
        functools.partial(ft.RandomForestClassifier, N_TREES_SCALED),
        "classification",
    ),
    "forest, regression": (
        functools.partial(ft.RandomForestRegressor, N_TREES_SCALED),
        "regression",
    ),
}


def forest_of(library, y, n_trees):
    cls = library.RandomForestRegressor if y.dtype.kind == "f" else library.RandomForestClassifier
    return functools.partial(cls, n_trees, random_state=0)


def read_arrays(path):
    with np.load(path) as arrays:
        return arrays["X"], arrays["y"]


def peak_and_budget(X, y, folder):
    """Measure in a fresh process, because a freed frame's memory would hide part of the fit's."""
    np.savez(folder / "table.npz", X=X, y=y)
    make = functools.partial(read_arrays, folder / "table.npz")
    return run_in_subprocess(measure, forest_of(ft, y, N_TREES), make, 0)[1:]


def saved_sizes(X, y, folder):
    ours, peer = (
        forest_of(library, y, N_TREES_SAVED)(n_jobs=THREADS).fit(X, y)
        for library in (ft, sklearn.ensemble)
    )
    ours.save(folder / "forest.ftree")
    return (folder / "forest.ftree").stat().st_size, len(pickle.dumps(peer))


def report_memory(names):
    report = Report(
        "Forest memory and file size",
        "dataset", "peak MB", "budget MB", "file MB per tree", "scikit-learn's pickle / file",
    )  # fmt: skip
    for name in names:
        frame, y = datasets.load(name)
        X, n = datasets.as_array(frame), len(y) * 4 // 5
        with tempfile.TemporaryDirectory() as folder:
            peak, budget = peak_and_budget(X[:n], y[:n], Path(folder))
            ours, peer = saved_sizes(X[:n], y[:n], Path(folder))
        saved = f"{ours / N_TREES_SAVED / 2**20:.2f}"
        report.add(name, f"{peak:.0f}", f"{budget:.0f}", saved, peer / ours)
    return report


def compare_forest_scaling(names, runs):
    yield report_memory([name for name in DATASETS if name in names])
    yield report_scaling("Scaling of forests", generated_cases(MODELS), runs)
    yield report_contention("Contention and Ctrl-C in forests", MODELS, runs)
