"""Interventional and interaction values: threads, Ctrl-C, memory, and the shap package."""

import os
import signal
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from fasttree._explain import shap as explain
from helpers.shap import problem, regressor_with
from reference.shap import chain

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and a memory limit")


@pytest.mark.parametrize(
    "model",
    [
        ft.RandomForestClassifier(4, random_state=0),
        ft.BaggingClassifier(ft.C45Classifier(), 3, random_state=0),
        ft.GradientBoostingRegressor(n_estimators=20, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_bits_depend_on_neither_threads_nor_vectors(model, monkeypatch):
    monkeypatch.setattr(explain, "_OPERATIONS_PER_THREAD", 1)
    _, X, y = problem(3)
    model.fit(X, y)

    def explain_all(n_jobs):
        model.set_params(n_jobs=n_jobs)
        backgrounds = X[:2], X  # by pairs, and by tables
        return [model.shap_interaction_values(X), *(model.shap_values(X, b) for b in backgrounds)]

    expected = explain_all(1)
    try:
        for level in cpu_dispatch.LEVELS:
            cpu_dispatch.use(level)
            for found, values in zip(explain_all(3), expected, strict=True):
                assert_array_equal(found, values)
    finally:
        cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


@posix_only
@pytest.mark.parametrize(
    ("n_columns", "n_rows", "n_background"),
    [(4, 500_000, 0), (4, 500_000, 1000), (4, 1000, 10**7), (20, 1000, 10**7)],
    ids=["interactions", "looking up", "counting", "pairs"],
)
def test_ctrl_c_stops_it(n_columns, n_rows, n_background, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    X = np.zeros((2, n_columns))
    model = regressor_with(chain(np.arange(20_000) % n_columns, 0.9, np.arange(20_001)), X)
    repeated = partial(np.broadcast_to, 0.0)
    before = model.shap_values(X, X + 1)
    call = partial(model.shap_values, background=repeated((n_background, n_columns)))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        (call if n_background else model.shap_interaction_values)(repeated((n_rows, n_columns)))
    assert_array_equal(model.shap_values(X, X + 1), before)


@posix_only
def test_a_result_too_large_for_memory_is_refused():
    model = ft.DecisionTreeClassifier().fit(np.eye(500), np.arange(500) % 250)
    with pytest.raises(MemoryError, match=r"interaction values.*50,000\.0 GB.*fewer rows"):
        model.shap_interaction_values(np.broadcast_to(0.0, (100_000, 500)))
    with pytest.raises(MemoryError, match="fewer rows"):
        model.shap_values(np.broadcast_to(0.0, (100_000_000, 500)), np.eye(500))


@pytest.fixture(scope="module")
def shap():
    return pytest.importorskip("shap")


def test_the_shap_package_agrees(shap):
    X = np.random.default_rng(0).integers(0, 9, (300, 12)).astype(float)
    model = ft.RandomForestRegressor(2, random_state=0).fit(X, np.sin(X).sum(axis=1))
    trees = [
        {
            "children_left": tree.first_child,
            "children_right": tree.first_child + (tree.first_child > 0),
            "children_default": tree.first_child + tree.missing_child,
            "features": tree.feature,
            "thresholds": np.nan_to_num(tree.threshold),
            "values": tree.value / 2,
            "node_sample_weight": tree.weight.copy(),
        }
        for tree in model.trees_
    ]
    theirs = shap.TreeExplainer({"trees": trees}).shap_interaction_values(X[:5])
    assert_allclose(model.shap_interaction_values(X[:5]), theirs, atol=1e-11)
    theirs = shap.TreeExplainer({"trees": trees}, X[20:70]).shap_values(X[:20])
    assert_allclose(model.shap_values(X[:20], X[20:70]), theirs, atol=1e-6)  # it has float32


@pytest.mark.filterwarnings("ignore")  # the plots' own deprecations
def test_the_shap_package_plots_them(shap):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    _, X, y = problem(1, "squared_error", 60)
    X = X[["x0", "x1", "x3"]]
    model = ft.RandomForestRegressor(3, random_state=0).fit(X, y)
    explanation = shap.Explanation(
        values=model.shap_values(X, background=X[:20]),
        base_values=np.full(len(X), model.predict(X[:20]).mean()),
        data=X.to_numpy(),
        feature_names=list(X.columns),
    )
    interactions = model.shap_interaction_values(X)
    for plot in (
        partial(shap.plots.beeswarm, explanation),
        partial(shap.plots.waterfall, explanation[0]),
        partial(shap.summary_plot, interactions, X),
        partial(shap.dependence_plot, ("x0", "x3"), interactions, X),
    ):
        plot(show=False)
        assert any(axes.has_data() for axes in pyplot.gcf().axes)
        pyplot.close("all")
