"""Measure what repeated fits leak, on Linux with glibc: python tests/safety/leaks.py N_FITS"""

import contextlib
import ctypes
import gc
import json
import os
import sys
import time

import numpy as np

from families import FAMILIES, METHODS, problem

SMALL, LARGE = problem(100), problem(4200)  # the second is large enough for threads
HEAP_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class HeapInfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in HEAP_FIELDS.split())


def resources_held():
    gc.collect()
    sys._clear_type_cache()  # it keeps the names of attributes alive
    info = mallinfo()
    return {
        "heap": info.uordblks + info.hblkhd,
        "objects": sys.getallocatedblocks(),
        "references": sum(map(sys.getrefcount, (*SMALL, *LARGE))),
        "threads": count_threads(),
    }


def count_threads():
    return len(os.listdir("/proc/self/task"))


def fit_repeatedly(make, n_fits, n_threads):
    for number in range(n_fits):
        X, y = SMALL if number % 20 else LARGE
        model = make().set_params(n_jobs=2).fit(X, y)
        for method in METHODS:
            getattr(model, method, len)(X[:30])
        with contextlib.suppress(ValueError):
            model.fit(X, y, -np.ones(len(y)))
    for _ in range(1000):  # a pool does not join its threads when it shuts down
        if count_threads() > n_threads:
            time.sleep(0.005)


if __name__ == "__main__":
    mallinfo, n_threads = ctypes.CDLL(None).mallinfo2, count_threads()
    mallinfo.restype = HeapInfo
    for family, make in FAMILIES.items():
        fit_repeatedly(make, 5, n_threads)  # to fill caches
        gc.freeze()  # which makes collecting quick
        before = resources_held()
        fit_repeatedly(make, int(sys.argv[1]), n_threads)
        growth = {name: amount - before[name] for name, amount in resources_held().items()}
        print(json.dumps({"family": family, **growth}), flush=True)
