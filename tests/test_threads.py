"""Threads change how soon an answer comes, and nothing else."""

import linecache
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from tables import as_frame, mixed_numbers, targets_for, tree_for

from fasttree import _threads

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
    if kind == "categorical":
        X = as_frame(X, 40)
    elif kind == "sparse":
        X = scipy.sparse.csr_array(X)
    return X, y, rng.lognormal(size=N) if kind == "weighted" else None


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same_bits_on_any_threads(model, X, y, weights):
    def bits(n_jobs):
        model.set_params(n_jobs=n_jobs).fit(X, y, weights)
        arrays = model.tree_.arrays.values() if hasattr(model, "tree_") else ()
        return [array.tobytes() for array in (outputs(model, X), model.predict(X), *arrays)]

    expected = bits(1)
    assert [n_jobs for n_jobs in (2, 3, 8) if bits(n_jobs) != expected] == []


@pytest.mark.parametrize("kind", TABLES)
def test_any_number_of_threads_gives_the_same_bits(estimator, kind):
    task = ("gini", 3) if hasattr(estimator, "predict_proba") else ("squared_error", 1)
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


def test_many_threads_can_predict_from_one_new_model(estimator):
    X, y, _ = problem("categorical")
    parts = [X[start::8] for start in range(8)] + [X] * 8
    expected = [outputs(estimator.fit(X, y), X)[start::8] for start in range(8)]
    expected += [outputs(estimator, X)] * 8
    estimator.set_params(n_jobs=2).fit(X, y)  # so that they also race to fill its caches
    barrier = threading.Barrier(len(parts), timeout=60)

    def predict(part):
        barrier.wait()
        return outputs(estimator, part)

    with ThreadPoolExecutor(len(parts)) as pool:
        assert all(map(np.array_equal, pool.map(predict, parts), expected))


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
    # Alternating labels make a chain, whose cost is quadratic: left alone it would take hours.
    script = f"""
rows = np.arange(1_000_000)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    model.set_params(n_jobs={n_jobs}).fit(rows[:, None], rows % 2)
except KeyboardInterrupt:
    print("kept", np.array_equal(model.predict(X), expected))
    print("refitted", np.array_equal(model.fit(X, y).predict(X), expected))
"""
    assert run(script, estimator) == "kept True\nrefitted True\n"


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_other_python_threads_run_meanwhile(estimator, method):
    X, y, _ = problem("continuous")
    estimator.set_params(n_jobs=1).fit(X, y)
    arguments = (X, y) if method == "fit" else (np.tile(X, (20, 1)),)
    finished, places = threading.Event(), set()
    caller = threading.get_ident()

    def watch():
        while not finished.wait(0.0001):
            frame = sys._current_frames()[caller]
            places.add((frame.f_code, frame.f_lineno))

    # With no forced switches, the watcher runs only where the caller lets go of the GIL.
    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(100)
    watcher.start()
    try:
        for _ in range(200):
            getattr(estimator, method)(*arguments)
            if in_core := any(calls_core(*place, method) for place in list(places)):
                break
    finally:
        finished.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert in_core


def calls_core(code, line, method):
    """NumPy lets go of the GIL too, so look for the line that does the real work."""
    return {"fit": "grow(", "predict": "_router."}[method] in linecache.getline(
        code.co_filename, line
    )


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux's list of threads")
def test_predict_starts_threads_only_if_allowed_and_worthwhile(estimator):
    X, y, _ = problem("continuous")
    estimator.fit(X[:500], y[:500])

    def starts_threads(rows, n_jobs, attempts):
        estimator.set_params(n_jobs=n_jobs)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(int).result()
            before, seen = set(os.listdir("/proc/self/task")), set()
            for _ in range(attempts):
                call = pool.submit(estimator.predict, rows)
                while not call.done():
                    seen.update(os.listdir("/proc/self/task"))
                if seen - before:
                    return True
        return False

    assert not starts_threads(X[:1], n_jobs=8, attempts=200)
    assert not starts_threads(X, n_jobs=1, attempts=20)
    assert starts_threads(X, n_jobs=2, attempts=5000)  # so the watch does see them


@pytest.fixture
def cgroup(monkeypatch, tmp_path):
    """The empty folder of limits of a process that may use 16 of 64 cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(16)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    (tmp_path / "cpu").mkdir()
    read_quota = _threads._container_quota
    monkeypatch.setattr(_threads, "_container_quota", lambda: read_quota(tmp_path))
    return tmp_path


@pytest.mark.usefixtures("cgroup")
@pytest.mark.parametrize(
    ("n_jobs", "n_portions", "expected"),
    [(None, 99, 16), (-1, 99, 16), (-3, 99, 14), (-99, 99, 1), (20, 99, 20), (8, 3, 3), (8, 0, 1)],
)
def test_threads_follow_n_jobs_the_affinity_and_the_size_of_the_job(n_jobs, n_portions, expected):
    assert _threads.count_threads(n_jobs, n_portions) == expected


@pytest.mark.usefixtures("cgroup")
@pytest.mark.parametrize(
    ("setting", "expected"), [("3", 3), (" 4,2", 4), ("99", 16), ("0", 16), ("", 16), ("all", 16)]
)
def test_omp_num_threads_limits_only_the_default(monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert _threads.count_threads(None, 99) == expected
    assert _threads.count_threads(7, 99) == 7


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_a_container_quota_limits_the_default(cgroup, files, expected):
    for name, text in files.items():
        (cgroup / name).write_text(text + "\n")
    assert _threads.count_threads(None, 99) == expected


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_n_jobs_is_refused_even_for_a_small_fit(estimator, n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        estimator.set_params(n_jobs=n_jobs).fit([[0], [1]], [0, 1])
