"""A forest's memory, saved size, growth with size, a busy core and Ctrl-C. Needs Linux."""

import functools
import pickle
import tempfile
from pathlib import Path

import numpy as np
import sklearn.ensemble
from benchmarks import datasets

import fasttree as ft

from .scale import generated_cases, measure, report_growth, report_sharing
from .timing import THREADS, Report, in_own_process

TABLES = "hasy_369", "fashion_mnist_20k", "generated_classes_200k", "generated_values_200k"
N_TREES = 20
N_TREES_SAVED = 2  # scikit-learn's take hundreds of megabytes each when there are many classes
N_TREES_GROWN = 10

MODELS = {
    "forest, classes": (functools.partial(ft.RandomForestClassifier, N_TREES_GROWN), "classes"),
    "forest, values": (functools.partial(ft.RandomForestRegressor, N_TREES_GROWN), "values"),
}


def forest_of(library, y, n_trees):
    cls = library.RandomForestRegressor if y.dtype.kind == "f" else library.RandomForestClassifier
    return functools.partial(cls, n_trees, random_state=0)


def read_arrays(path):
    with np.load(path) as arrays:
        return arrays["X"], arrays["y"]


def peak_and_allowed(X, y, folder):
    """In a process that has never held the frame, whose freed memory would hide part of the fit."""
    np.savez(folder / "table.npz", X=X, y=y)
    make = functools.partial(read_arrays, folder / "table.npz")
    return in_own_process(measure, forest_of(ft, y, N_TREES), make, 0)[1:]


def saved_sizes(X, y, folder):
    ours, peer = (
        forest_of(library, y, N_TREES_SAVED)(n_jobs=THREADS).fit(X, y)
        for library in (ft, sklearn.ensemble)
    )
    ours.save(folder / "forest.ftree")
    return (folder / "forest.ftree").stat().st_size, len(pickle.dumps(peer))


def report_memory(tables):
    report = Report(
        "A forest's memory and file",
        "table", "peak MB", "allowed MB", "saved MB a tree", "vs scikit-learn's pickle",
    )  # fmt: skip
    for name in tables:
        frame, y = datasets.load(name)
        X, n = datasets.as_array(frame), len(y) * 4 // 5
        with tempfile.TemporaryDirectory() as folder:
            peak, allowed = peak_and_allowed(X[:n], y[:n], Path(folder))
            ours, peer = saved_sizes(X[:n], y[:n], Path(folder))
        saved = f"{ours / N_TREES_SAVED / 2**20:.2f}"
        report.add(name, f"{peak:.0f}", f"{allowed:.0f}", saved, peer / ours)


def race_forest_scale(tables, runs):
    report_memory([name for name in TABLES if name in tables])
    report_growth("A forest's growth", generated_cases(MODELS), runs)
    report_sharing("A forest sharing the machine", MODELS, runs)
