"""Fail each of the core's allocations in turn. Needs failing_malloc.c preloaded."""

import ctypes
import itertools
import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np

from families import FAMILIES, METHODS, problem

X, y = problem(int(sys.argv[1]))
LIBRARY = ctypes.CDLL(None)
COUNTDOWN = ctypes.c_long.in_dll(LIBRARY, "countdown")


def watch_the_core():
    for line in Path("/proc/self/maps").read_text().splitlines():
        if " r-xp " in line and "fasttree/_core" in line:
            LIBRARY.watch(*(ctypes.c_size_t(int(end, 16)) for end in line.split()[0].split("-")))


def count_failures(fitted, method):
    """Whichever request fails, the model must predict as before."""
    query = "predict" if method == "fit" else method
    pickled, expected, n_errors = pickle.dumps(fitted), getattr(fitted, query)(X[:50]), 0
    for n_granted in itertools.count():
        model = pickle.loads(pickled)  # with nothing compiled yet
        call = (
            partial(model.fit, X, y) if method == "fit" else partial(getattr(model, query), X[:50])
        )
        COUNTDOWN.value = n_granted
        try:
            result = call()
            assert method == "fit" or np.array_equal(result, expected)
        except MemoryError:
            n_errors += 1
        n_unused, COUNTDOWN.value = COUNTDOWN.value, -1
        assert np.array_equal(getattr(model, query)(X[:50]), expected)
        if n_unused >= 0:
            return n_errors


if __name__ == "__main__":
    models = {family: make().set_params(n_jobs=2).fit(X, y) for family, make in FAMILIES.items()}
    models["cart"].shap_values(X[:1])  # to load those modules
    watch_the_core()
    for family, model in models.items():
        methods = [name for name in ("fit", *METHODS) if hasattr(model, name)]
        counts = {method: count_failures(model, method) for method in methods}
        print(json.dumps({"family": family, **counts}), flush=True)
