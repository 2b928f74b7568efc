"""Out-of-memory errors, leaks, and threads that share a model from its first use."""

import json
import os
import platform
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from families import FAMILIES, METHODS, problem
from fasttree import _memory

HERE = Path(__file__).parent
LIBC, VERSION = platform.libc_ver()

needs_glibc = pytest.mark.skipif(
    LIBC != "glibc" or int(VERSION.split(".")[1]) < 33 or "LD_PRELOAD" in os.environ,
    reason="needs the malloc of glibc 2.33 or later, which a sanitizer replaces",
)


def reports_of(script, size, **environment):
    """A script's line for each family. It has a process of its own, in case it crashes."""
    command = [sys.executable, "-X", "faulthandler", HERE / script, str(size)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", **environment}
    output = subprocess.check_output(command, env=environment, text=True, timeout=300)
    reports = {report.pop("family"): report for report in map(json.loads, output.splitlines())}
    assert reports.keys() == FAMILIES.keys()
    return reports.values()


@needs_glibc
def test_any_limit_on_memory_gives_a_memory_error_or_the_result():
    assert all(n_errors["fit"] > 0 for n_errors in reports_of("out_of_memory.py", 12_000))


@needs_glibc
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_any_allocation_of_the_core_may_fail(tmp_path):
    library = str(tmp_path / "failing_malloc.so")
    subprocess.check_call(
        ["cc", "-O", "-shared", "-fPIC", HERE / "failing_malloc.c", "-o", library]
    )
    for n_errors in reports_of("failing_malloc.py", 100, LD_PRELOAD=library):
        assert min(n_errors.values()) > 0


@needs_glibc
def test_fits_leak_nothing():
    n_fits = 20
    for growth in reports_of("leaks.py", n_fits):
        assert growth["threads"] == growth["references"] == 0
        assert growth["objects"] < n_fits
        assert growth["heap"] < 50_000  # caches take some; an arena's smallest block is 16 kB


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_forest_is_unchanged_if_memory_runs_out_after_its_trees_are_grown(monkeypatch):
    def fail(*_):
        raise MemoryError

    X, y = problem(100)
    model = FAMILIES["forest"]().fit(X, y)
    score, quantiles = model.oob_score_, model.predict_quantiles(X)
    monkeypatch.setattr("fasttree._estimators.ensemble.oob.predict_and_score", fail)
    with pytest.raises(MemoryError):
        model.fit(X[:, :4], -y)
    assert model.oob_score_ == score
    assert_array_equal(model.predict_quantiles(X), quantiles)


def test_boosting_refuses_scores_that_the_machine_cannot_hold(monkeypatch):
    monkeypatch.setattr(_memory, "memory_limit", lambda: 10**6)
    with pytest.raises(MemoryError, match=r"Scores for 2,000 rows and 500 classes.*RecallTree"):
        ft.GradientBoostingClassifier(n_estimators=1).fit(problem(2000)[0], np.arange(2000) % 500)


def test_rules_are_refused_if_the_machine_cannot_hold_the_rows_that_they_cover(monkeypatch):
    X, y = problem(8000)
    full, pruned = (ft.DecisionTreeClassifier(max_depth=depth).fit(X, y) for depth in (None, 4))
    monkeypatch.setattr(_memory, "memory_limit", lambda: 10**6)
    with pytest.raises(MemoryError, match=rf"{full.get_n_leaves():,} leaves.*8,000 rows.*Prune"):
        full.simplify_rules(X, y)
    assert pruned.simplify_rules(X, y).score(X, y) > 0.5


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_threads_may_race_to_every_first_use_of_a_model(family, tmp_path):
    X, y = problem(200)
    fitted = FAMILIES[family]().fit(X, y)
    fitted.save(tmp_path / "model")
    model = ft.load(tmp_path / "model")
    methods = [name for name in (*METHODS, "apply") if hasattr(model, name)]
    calls = [(method, rows) for method in methods for rows in (X[:1], X, X[::2])]
    barrier = threading.Barrier(len(calls), timeout=60)

    def call_method(call):
        barrier.wait()
        return getattr(model, call[0])(call[1])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(calls)) as pool:
            results = list(pool.map(call_method, calls))
    finally:
        sys.setswitchinterval(interval)
    for (method, rows), result in zip(calls, results, strict=True):
        assert_array_equal(result, getattr(fitted, method)(rows))
