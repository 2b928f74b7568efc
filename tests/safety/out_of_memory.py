"""Run each family out of memory, on Linux with glibc: python tests/safety/out_of_memory.py N_ROWS

Each call is tried with no memory to spare, and then with more and more until it succeeds.
"""

import copy
import ctypes
import json
import os
import resource
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import fasttree as ft
from families import FAMILIES, METHODS, problem

# So that malloc holds little in reserve, and large requests meet the limit.
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -2, -3, -8
HOLE = 70_000
NO_SLACK = {M_TRIM_THRESHOLD: 0, M_TOP_PAD: 0, M_MMAP_THRESHOLD: HOLE + 64, M_ARENA_MAX: 1}


@contextmanager
def limit_growth(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    size = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (size + n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def retry_with_more(call, check=lambda: None):
    """The call's result, and the number of times that it ran out of memory first."""
    for n_failures in range(100):
        try:
            with limit_growth(int(2**16 * (1.7**n_failures - 1))):
                return call(), n_failures
        except MemoryError:
            check()
    raise AssertionError("it never succeeded")


def count_failures(make, n_rows, path):
    X, y = problem(n_rows)
    few, model = X[:50], make().set_params(n_jobs=1)
    reference = copy.copy(model).fit(X, y)  # which also imports all that is needed
    reference.save(path)
    methods = [name for name in METHODS if hasattr(model, name)]
    expected = {name: getattr(reference, name)(X[: len(X) // 2]) for name in methods}
    before = model.fit(few[:, :4], y[:50]).set_params(n_jobs=2).predict(few[:, :4])
    state = dict(vars(model))

    def check_unchanged():
        assert vars(model).keys() == state.keys()
        assert all(vars(model)[name] is value for name, value in state.items())
        assert np.array_equal(model.predict(few[:, :4]), before)

    counts = {"fit": retry_with_more(lambda: model.fit(X, y), check_unchanged)[1]}
    for method in methods:
        found, counts[method] = retry_with_more(partial(getattr(model, method), X[: len(X) // 2]))
        assert np.array_equal(found, expected[method])
    _, counts["save"] = retry_with_more(lambda: model.save(path))
    loaded, counts["load"] = retry_with_more(lambda: ft.load(path))
    assert np.array_equal(loaded.predict(few), reference.predict(few))
    return counts


if __name__ == "__main__":
    for option, value in NO_SLACK.items():
        ctypes.CDLL(None).mallopt(option, value)
    # NumPy crashes if it is denied one of its 64 kB buffers, so leave holes that just hold those.
    kept = [bytearray(HOLE) for _ in range(200)][1::2]
    with tempfile.TemporaryDirectory() as folder:
        for family, make in FAMILIES.items():
            counts = count_failures(make, int(sys.argv[1]), Path(folder, "model.ftree"))
            print(json.dumps({"family": family, **counts}), flush=True)
