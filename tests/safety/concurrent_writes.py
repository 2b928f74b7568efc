"""Fit, predict and explain while another thread writes to the input.

    python tests/safety/concurrent_writes.py SECONDS [FORM ...]

Each case runs for that long. A call may raise ValueError; a model that a fit gives must work.
The name of each case is printed first, in case the process dies, and then its number of models.
"""

import faulthandler
import itertools
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import fasttree as ft
from families import FAMILIES, METHODS

N_ROWS = 1100
FEW = {"n_estimators": 3, "random_state": 0}
MODELS = FAMILIES | {
    "full cart": ft.DecisionTreeRegressor,
    "pruned cart": partial(
        ft.DecisionTreeClassifier, criterion="entropy", ccp_alpha="cv", n_folds=2
    ),
    "full c45": ft.C45Classifier,
    "full id3": ft.ID3Classifier,
    "full forest": partial(ft.RandomForestClassifier, oob_importance=True, **FEW),
    "full extra trees": partial(ft.ExtraTreesRegressor, keep_targets=True, **FEW),
    "random medians": partial(
        ft.DecisionTreeRegressor, criterion="absolute_error", splitter="random", max_leaf_nodes=300
    ),
    "adaboost regressor": partial(ft.AdaBoostRegressor, **FEW),
}


def overwrite(array, choices, rng):
    """Keep overwriting all or part of the array, with extreme values or a permutation."""
    original = array.copy()
    while True:
        array[:] = rng.choice(choices, array.shape) if rng.random() < 0.5 else rng.choice(choices)
        yield
        array[:] = original
        yield
        array[rng.integers(len(array), size=20)] = rng.choice(choices)
        yield
        array[:] = rng.permutation(original)
        yield


def edit_in_place(X, rng):
    """Keep calling SciPy's in-place methods."""
    arrays = X.data, X.indices, X.indptr
    originals = [array.copy() for array in arrays]
    while True:
        X.data[rng.random(len(X.data)) < 0.4] = 0
        X.eliminate_zeros()
        yield
        for array, original in zip(arrays, originals, strict=True):
            array[:] = original
        X.data, X.indices, X.indptr = arrays
        yield
        X.has_sorted_indices = False
        X.sort_indices()
        yield


def problem(form, rng):
    """X, y and the weights, and steps that each write to one of them."""
    X = np.c_[rng.normal(size=(N_ROWS, 3)), rng.integers(0, [4, 40, 9], (N_ROWS, 3))]
    X[:, 2] *= rng.random(N_ROWS) < 0.05
    y = (X[:, 0] > 0) + (X[:, 4] % 2 == 0) * 1.0 + (rng.random(N_ROWS) < 0.2)
    weights, floats = rng.integers(1, 3, N_ROWS) * 1.0, [np.nan, np.inf, -np.inf, 0, 1, -1e30, 1e30]
    if form == "integers":
        X = (X * 2**55).astype(np.int64)
        return X, y, weights, overwrite(X, [0, -(2**63), 2**63 - 1], rng)
    if form in ("categories", "ordered"):
        codes = rng.integers(0, [[4], [40]], (2, N_ROWS), np.int8)
        columns = [pd.Categorical.from_codes(c, range(40), form == "ordered") for c in codes]
        X = pd.DataFrame(dict(enumerate([X[:, 0], *columns])), copy=False)
        assert np.shares_memory(X[2].array.codes, codes)
        return X, y, weights, overwrite(codes.T, [-1, 0, 3], rng)
    if form.startswith(("csr", "csc")):
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.7))[:, ::-1].asformat(form[:3])
        if form.endswith("indices"):
            return X, y, weights, overwrite(X.indices, [0, 1, -1, 2**31 - 1], rng)
        steps = overwrite(X.data, floats, rng) if "data" in form else edit_in_place(X, rng)
        return X, y, weights, steps
    X = np.asfortranarray(X, np.float32) if form == "float32" else X
    return X, y, weights, overwrite({"y": y, "weights": weights}.get(form, X), floats, rng)


FORMS = "float64", "float32", "integers", "categories", "ordered", "y", "weights"
FORMS += "csr", "csc", "csc data", "csr indices", "csc indices"


@contextmanager
def writing_thread(steps, rng):
    finished = threading.Event()

    def write():
        while not finished.wait(10 ** rng.uniform(-5, -2.5)):
            next(steps)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        finished.set()
        writer.join()


def use(model, X):
    for method in (*METHODS, "apply"):
        is_unsupported = isinstance(model, ft.AdaBoostRegressor) and method == "shap_values"
        if hasattr(model, method) and not is_unsupported:
            getattr(model, method)(X)


def run_case(make, form, seconds, file):
    """Returns the number of fits that gave a model."""
    X, y, weights, steps = problem(form, np.random.default_rng(0))
    untouched, rng = X.copy(), np.random.default_rng(1)
    make = partial(make, categorical_features=None, n_jobs=2)
    earlier, n_models, stop = make().fit(X, y, weights), 0, time.monotonic() + seconds
    with writing_thread(steps, rng):
        while time.monotonic() < stop:
            with suppress(ValueError):
                use(earlier, X)
            try:
                model = make().fit(X, y, weights)
            except ValueError:
                continue
            n_models += 1
            model.save(file)
            use(ft.load(file), untouched)
    return n_models


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.setswitchinterval(1e-4)
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        for name, form in itertools.product(MODELS, sys.argv[2:] or FORMS):
            print(f"{name}, {form}:", end=" ", flush=True)
            faulthandler.dump_traceback_later(float(sys.argv[1]) + 60, exit=True)
            print(run_case(MODELS[name], form, float(sys.argv[1]), Path(folder, "model")))
