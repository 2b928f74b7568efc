"""Threads change speed and nothing else. Also forks, Ctrl-C and the GIL."""

import linecache
import os
import pickle
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import fasttree as ft
from fasttree import _threads
from fasttree._core.base.thread_pool import ThreadPool
from fasttree._estimators.tree import builder
from helpers.tables import as_frame, mixed_numbers, targets_for, tree_for

MAX_THREADS = _threads.max_threads  # as users have it; conftest.py lifts it for every test
N = 17_000  # enough for eight threads, in fitting and in predicting

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

TABLES = {
    "continuous": lambda rng: rng.normal(size=(N, 4)),
    "few-valued": lambda rng: rng.integers(0, 12, (N, 6)).astype(float),
    "categorical": lambda rng: mixed_numbers(rng, N, 40),
    "sparse": lambda rng: rng.normal(size=(N, 12)) * (rng.random((N, 12)) < 0.2),
    "weighted": lambda rng: mixed_numbers(rng, N),
}


def problem(kind, criterion="gini", width=3):
    rng = np.random.default_rng(0)
    X = TABLES[kind](rng)
    y = targets_for(criterion, rng, X, width)
    y = y.ravel() if width == 1 else y
    if kind == "categorical":
        X = as_frame(X, 40)
    elif kind == "sparse":
        X = scipy.sparse.csr_array(X)
    return X, y, rng.lognormal(size=N) if kind == "weighted" else None


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def with_few_rounds(model):
    """Boosting's defaults, but stopping soon."""
    if "n_iter_no_change" in model.get_params():
        model.set_params(learning_rate=0.7, n_iter_no_change=2)
    return model


def assert_same_bits_on_any_threads(model, X, y, weights):
    def bits(n_jobs):
        with_few_rounds(model).set_params(n_jobs=n_jobs).fit(X, y, weights)
        trees = [model.tree_] if hasattr(model, "tree_") else getattr(model, "trees_", [])
        arrays = [array for tree in trees for array in tree.arrays.values()]
        return [array.tobytes() for array in (outputs(model, X), model.predict(X), *arrays)]

    expected = bits(1)
    assert [n_jobs for n_jobs in (2, 3, 8) if bits(n_jobs) != expected] == []


@pytest.mark.parametrize("kind", TABLES)
def test_any_number_of_threads_gives_the_same_bits(estimator, kind):
    task = ("gini", 3) if hasattr(estimator, "predict_proba") else ("squared_error", 1)
    if "Lookahead" in type(estimator).__name__ and kind != "few-valued":
        estimator.set_params(max_leaf_nodes=8)  # choosing the size takes long, so it is done once
    assert_same_bits_on_any_threads(estimator, *problem(kind, *task))


@pytest.mark.parametrize(
    "params",
    [{}, {"max_features": 2, "random_state": 1}, {"max_leaf_nodes": 200}],
    ids=["no seed", "seeded draw", "best first"],
)
@pytest.mark.parametrize(
    ("criterion", "width", "kind"),
    [
        ("gini", 2, "few-valued"),
        ("entropy", 4, "weighted"),
        ("gain_ratio", 2, "categorical"),
        ("squared_error", 2, "sparse"),
        ("poisson", 1, "categorical"),
        ("absolute_error", 1, "weighted"),
    ],
)
def test_every_way_of_growing_cart_gives_the_same_bits(criterion, width, kind, params):
    model = tree_for(criterion, max_depth=10, **params)
    assert_same_bits_on_any_threads(model, *problem(kind, criterion, width))


def threads_of_a_fit(monkeypatch, n_jobs):
    sizes, pool = [], builder.ThreadPool
    monkeypatch.setattr(builder, "ThreadPool", lambda size: sizes.append(size) or pool(size))
    ft.DecisionTreeClassifier(max_depth=1, n_jobs=n_jobs).fit(*problem("continuous"))
    return max(sizes)


def test_the_suite_runs_more_threads_than_there_are_cores(monkeypatch):
    monkeypatch.setattr(_threads, "_usable_cores", lambda: 2)
    assert threads_of_a_fit(monkeypatch, 8) == 8


@pytest.mark.parametrize(("n_jobs", "expected"), [(64, 3), (2, 2), (None, 1), (-1, 1)])
def test_there_are_no_more_threads_than_cores(monkeypatch, n_jobs, expected):
    monkeypatch.setattr(_threads, "max_threads", MAX_THREADS)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr(_threads, "_cpu_quota", lambda: 4)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # which only sets the default
    assert threads_of_a_fit(monkeypatch, n_jobs) == expected


@pytest.mark.parametrize("kind", ["categorical", "sparse"])
def test_many_threads_can_predict_from_one_new_model(estimator, kind):
    X, y, _ = problem(kind)
    parts = [X[start::8] for start in range(8)] + [X] * 8
    whole = outputs(with_few_rounds(estimator).set_params(n_jobs=2).fit(X, y), X)
    expected = [whole[start::8] for start in range(8)] + [whole] * 8
    estimator = pickle.loads(pickle.dumps(estimator))  # so that they also race to fill its caches
    barrier = threading.Barrier(len(parts), timeout=60)

    def predict(part):
        barrier.wait()
        return outputs(estimator, part)

    with ThreadPoolExecutor(len(parts)) as pool:
        assert all(map(np.array_equal, pool.map(predict, parts), expected))


def test_many_threads_can_grow_trees_on_one_new_sparse_table():
    X, y, _ = problem("sparse")
    forest = ft.RandomForestClassifier(16, max_depth=6, random_state=0)
    expected = forest.set_params(n_jobs=1).fit(X, y).predict_proba(X)
    for _ in range(3):
        assert np.array_equal(forest.set_params(n_jobs=8).fit(X, y).predict_proba(X), expected)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_a_free_threaded_python_keeps_the_gil_off(estimator):
    assert run("import sys; print(sys._is_gil_enabled())", estimator) == "False\n"


def run(script, estimator):
    """In its own interpreter, with `model` fitted, where a hang or a stray signal does no harm."""
    preamble = f"""
import os, signal, threading
import numpy as np
import fasttree
rng = np.random.default_rng(0)
X, y = rng.normal(size=({N}, 4)), rng.integers(0, 2, {N})
model = fasttree.{estimator.set_params(n_jobs=2)!r}
expected = model.fit(X, y).predict(X)
"""
    return subprocess.check_output(
        [sys.executable, "-c", preamble + script], text=True, timeout=120
    )


@posix_only
def test_a_forked_child_can_fit(estimator):
    script = """
if os.fork() == 0:
    signal.alarm(100)  # leave no orphan if it hangs
    print(np.array_equal(model.fit(X, y).predict(X), expected))
else:
    os.wait()
"""
    assert run(script, estimator) == "True\n"


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_model(estimator, n_jobs):
    script = f"""
large = rng.random((3_000_000, 12), np.float32)  # seconds of work for any learner
noise = rng.integers(0, 2, len(large))
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.set_params(n_jobs={n_jobs}).fit(large, noise)
except KeyboardInterrupt:
    print("kept", np.array_equal(model.predict(X), expected))
    print("refitted", np.array_equal(model.fit(X, y).predict(X), expected))
"""
    assert run(script, estimator) == "kept True\nrefitted True\n"


@posix_only
def test_signals_are_handled_within_one_slow_node():
    script = """
import linecache
wide, outputs = rng.random((5000, 400)), rng.random((5000, 4))
model.set_params(criterion="absolute_error", max_depth=1, n_jobs=1)
calls = []
def note(_, frame):
    if "grow_cart" in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
        calls.append(1)
signal.signal(signal.SIGALRM, note)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
model.fit(wide, outputs)
signal.setitimer(signal.ITIMER_REAL, 0)
print(len(calls))
"""
    assert int(run(script, ft.DecisionTreeRegressor())) > 2


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_other_python_threads_run_meanwhile(estimator, method):
    X, y, _ = problem("continuous")
    with_few_rounds(estimator).set_params(n_jobs=1).fit(X, y)
    arguments = (X, y) if method == "fit" else (np.tile(X, (20, 1)),)
    finished, locations = threading.Event(), set()
    caller = threading.get_ident()

    def watch():
        while not finished.wait(0.0001):
            frame = sys._current_frames()[caller]
            locations.add((frame.f_code, frame.f_lineno))

    # With no forced switches, the watcher runs only where the caller releases the GIL.
    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(100)
    watcher.start()
    try:
        for _ in range(200):
            getattr(estimator, method)(*arguments)
            if in_core := any(calls_core(*where, method) for where in list(locations)):
                break
    finally:
        finished.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert in_core


def calls_core(code, line, method):
    """NumPy releases the GIL too, so look for the line that does the real work."""
    calls = {
        "fit": ("grow_", "self._runners[model].advance(", ".train_epoch("),
        "predict": ("(self.compiled", "predict_in_blocks(", "find_top_k("),
    }[method]
    return any(call in linecache.getline(code.co_filename, line) for call in calls)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is a new worker moved")
def test_a_worker_keeps_the_affinity_of_its_caller():
    allowed, earlier = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
    with ThreadPool(4):
        workers = set(os.listdir("/proc/self/task")) - earlier
        assert [os.sched_getaffinity(int(worker)) for worker in workers] == [allowed] * 3
    assert os.sched_getaffinity(0) == allowed
