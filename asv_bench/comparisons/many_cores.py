"""A projection of how fits and predictions would scale on more cores than this machine has.

Each call runs once as if it had N_CORES threads, but one item of each parallel loop at a time. The
items' times are then scheduled on that many cores. Memory bandwidth and caches are not modelled.
"""

import contextlib
import functools
import heapq
import time
from unittest import mock

from benchmarks import datasets
from results import Report

import fasttree as ft
from fasttree import _threads
from fasttree._core.base import thread_pool

N_CORES = 16
BARRIER_SECONDS = 3e-6  # an assumption; on two cores a parallel loop of empty items takes under 1
SIZES = 100_000, 1_000_000
MODELS = {
    "CART": (ft.DecisionTreeClassifier, "classification"),
    "CART, regression": (ft.DecisionTreeRegressor, "regression"),
    "forest of 32": (functools.partial(ft.RandomForestClassifier, 32), "classification"),
    "forest of 4": (functools.partial(ft.RandomForestClassifier, 4), "classification"),
    "boosting, 100 rounds": (
        functools.partial(ft.GradientBoostingClassifier, n_estimators=100),
        "classification",
    ),
}


class Schedule:
    """The parallel loops of one call. A loop inside another has only that item's share of cores."""

    def __init__(self):
        self.work = self.makespan = self.longest_path = self.overhead = 0.0
        self.n_barriers, self.n_cores = 0, N_CORES

    def add_loop(self, seconds, paths=None, work=None):
        started, ends = time.perf_counter(), [0.0] * self.n_cores
        for each in seconds:
            heapq.heapreplace(ends, ends[0] + each)
        self.work += sum(seconds) if work is None else work
        self.makespan += max(ends) + BARRIER_SECONDS
        self.longest_path += max(paths or seconds, default=0)
        self.n_barriers += 1
        self.overhead += time.perf_counter() - started

    def measure(self, call):
        """Return the call's result, and its work, serial time, projected time and longest path."""
        before = self.work, self.makespan, self.longest_path, self.overhead
        started = time.perf_counter()
        result = call()
        elapsed = time.perf_counter() - started
        after = self.work, self.makespan, self.longest_path, self.overhead
        work, makespan, path, overhead = (b - a for a, b in zip(before, after, strict=True))
        self.work, self.makespan, self.longest_path = before[:3]
        serial = elapsed - overhead - work
        return result, (work + serial, serial, serial + makespan, serial + path)

    def map(self, n_threads, function, *iterables):
        """In place of a pool of Python threads."""
        self.n_cores = N_CORES // n_threads
        items = [
            self.measure(functools.partial(function, *each))
            for each in zip(*iterables, strict=False)
        ]
        self.n_cores = n_threads
        if items:
            work, _, projected, paths = zip(*(times for _, times in items), strict=True)
            self.add_loop(projected, paths, sum(work))
        self.n_cores = N_CORES
        return iter([result for result, _ in items])


@contextlib.contextmanager
def traced():
    schedule = Schedule()

    def executor(n_threads, _name):
        return mock.Mock(map=functools.partial(schedule.map, n_threads))

    thread_pool.set_trace(lambda times: schedule.add_loop([each * 1e-9 for each in times]))
    try:
        with (
            mock.patch.object(_threads, "max_threads", return_value=N_CORES),
            mock.patch("concurrent.futures.ThreadPoolExecutor", executor),
        ):
            yield schedule
    finally:
        thread_pool.set_trace(None)


def project(model, method, *data):
    call = functools.partial(getattr(model, method), *data)
    model.set_params(n_jobs=1)
    started = time.perf_counter()
    call()
    one_thread = time.perf_counter() - started
    model.set_params(n_jobs=N_CORES)
    with traced() as schedule:
        _, (work, serial, projected, path) = schedule.measure(call)
    seconds = (f"{each:.3f}" for each in (one_thread, work, path))
    return *seconds, f"{serial / work:.1%}", f"{schedule.n_barriers:,}", one_thread / projected


def compare_many_cores(_names, _runs):
    report = Report(
        f"Projection to {N_CORES} cores", "job", "rows", "one thread: s", "work: s",
        "longest path: s", "serial", "barriers", "projected speed-up",
    )  # fmt: skip
    for n_rows in SIZES:
        for name, (cls, task) in MODELS.items():
            X, y = datasets.generate(task, n_rows)
            model = cls(random_state=0)
            model.fit(X[:2000], y[:2000])  # a first call imports modules
            report.add(f"{name}: fit", f"{n_rows:,}", *project(model, "fit", X, y))
            model.predict(X[:2000])  # compiles the trees
            report.add(f"{name}: predict", f"{n_rows:,}", *project(model, "predict", X))
    yield report
