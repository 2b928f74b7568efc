"""SHAP values are Shapley's, add up to the prediction, and depend on nothing but the row."""

import gc
import os
import pickle
import signal
import threading
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from helpers.tables import CATEGORICAL, as_frame, data_file, mixed_numbers, targets_for
from helpers.trees import KINDS, fit, halves
from reference.shap import chain, random_tree, shapley

EVERY_CHILD, NO_CHILD = ft.Tree.EVERY_CHILD, ft.Tree.NO_CHILD


def problem(width, criterion="gini", n_rows=300):
    rng = np.random.default_rng(width)
    numbers = mixed_numbers(rng, n_rows)
    return numbers, as_frame(numbers), targets_for(criterion, rng, numbers, width).squeeze()


def regressor_with(tree, X):
    """A regressor that reads tables like X, and predicts with this tree."""
    model = ft.DecisionTreeRegressor(max_depth=1).fit(X, np.zeros((len(X), tree.n_values)))
    weights = np.append(tree.weight[0] or 1.0, tree.weight[1:])  # a model's root must have some
    model.tree_ = ft.Tree(tree.arrays | {"weight": weights}, tree.n_features, tree.n_values)
    return model


def assert_adds_up(model, X, tolerance=1e-12):
    name = next(n for n in ("decision_function", "predict_proba", "predict") if hasattr(model, n))
    predictions, values = getattr(model, name)(X), model.shap_values(X)
    assert values.shape == (len(predictions), model.n_features_in_, *predictions.shape[1:])
    assert np.shape(model.expected_value_) == predictions.shape[1:]
    totals = values.sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(totals, predictions, rtol=0, atol=tolerance)
    return values


def assert_is_shapley(model, X, values, expected):
    found = assert_adds_up(model, X)
    np.testing.assert_allclose(found, values.reshape(found.shape), rtol=0, atol=1e-13)
    np.testing.assert_allclose(model.expected_value_, expected.squeeze(), rtol=0, atol=1e-13)


def summed(trees, rows):
    return [sum(parts) for parts in zip(*(shapley(tree, rows) for tree in trees), strict=True)]


@pytest.mark.parametrize("routes", [[], [NO_CHILD], [EVERY_CHILD], [EVERY_CHILD, NO_CHILD]])
@pytest.mark.parametrize("seed", range(8))
def test_any_valid_tree_matches_the_definition(seed, routes):
    rng = np.random.default_rng(seed)
    numbers = mixed_numbers(rng, 20).round()
    numbers[rng.random(numbers.shape) < 0.15] = np.nan
    tree = random_tree(rng, 2 * seed, 7, CATEGORICAL, 1 + seed % 3, routes)
    X = as_frame(numbers)
    assert_is_shapley(regressor_with(tree, problem(2)[1]), X, *shapley(tree, numbers))


@pytest.mark.parametrize("kind", KINDS)
def test_fitted_trees_match_the_definition(kind):
    model, (X, _, _) = fit(kind, max_depth=4), halves(kind)[1]
    if kind == "sparse":
        rows = X[:6].toarray()
    else:
        rows = X[:6].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    assert_is_shapley(model, X[:6], *shapley(model.tree_, rows))
    assert_adds_up(fit(kind), X)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ensembles_match_the_definition(n_classes):
    numbers, X, y = problem(n_classes)
    forest = ft.RandomForestClassifier(3, max_depth=4, random_state=0).fit(X, y)
    assert_is_shapley(forest, X[:5], *(part / 3 for part in summed(forest.trees_, numbers[:5])))
    booster = ft.GradientBoostingClassifier(
        n_estimators=2, max_leaf_nodes=6, target_statistics=False, random_state=0
    ).fit(X, y)
    assert_is_shapley(booster, X[:5], *summed(booster.trees_, numbers[:5]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_explains_its_decision_function(n_classes):
    numbers, X, y = problem(n_classes)
    model = ft.AdaBoostClassifier(ft.DecisionTreeClassifier(max_depth=3), n_estimators=4).fit(X, y)
    scores = np.array([[-2], [2]]) if n_classes == 2 else 1.5 * np.eye(3) - 0.5
    parts = [shapley(tree, numbers[:5], scores[tree.value.argmax(axis=1)]) for tree in model.trees_]
    means = [np.average(p, 0, model.estimator_weights_) for p in zip(*parts, strict=True)]
    assert_is_shapley(model, X[:5], *means)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", [ft.C45Classifier, ft.ID3Classifier])
@pytest.mark.parametrize("ensemble", [ft.AdaBoostClassifier, ft.BaggingClassifier])
def test_ensembles_of_trees_with_fractional_rows_add_up(ensemble, member, n_classes):
    _, X, y = problem(n_classes)
    assert_adds_up(ensemble(member(), n_estimators=4, random_state=0).fit(X, y), X)


def test_a_vote_on_a_fractional_row_is_attributed_to_the_missing_column():
    X = {"unused": [0] * 12, "x": [0] * 8 + [1] * 4}
    model = ft.AdaBoostClassifier(ft.C45Classifier(), n_estimators=1).fit(X, [0] * 8 + [1] * 4)
    assert model.expected_value_ == pytest.approx(-2 / 3)
    np.testing.assert_allclose(model.shap_values({"unused": 0, "x": None}), [[0, -4 / 3]])


@pytest.mark.filterwarnings("ignore::fasttree.UnseenCategoriesWarning")
def test_every_estimator_adds_up_or_says_why_not(tree_model, tmp_path):
    _, X, y = problem(3)
    if isinstance(tree_model, ft.AdaBoostRegressor):
        with pytest.raises(TypeError, match="median"):
            tree_model.fit(X, y).shap_values(X)
        assert not hasattr(tree_model, "expected_value_")
        return
    assert not hasattr(tree_model, "expected_value_")
    with pytest.raises(ft.NotFittedError):
        tree_model.shap_values(X)
    values = assert_adds_up(tree_model.fit(X, y), X)
    tree_model.save(tmp_path / "model.ftree")
    for twin in ft.load(tmp_path / "model.ftree"), pickle.loads(pickle.dumps(tree_model)):
        np.testing.assert_array_equal(twin.shap_values(X), values)
    np.testing.assert_array_equal(tree_model.shap_values(X.iloc[7].to_dict()), values[7:8])
    np.testing.assert_array_equal(tree_model.shap_values(X[X.columns[::-1]]), values)
    assert tree_model.shap_values(X[:0]).shape == (0, *values.shape[1:])
    assert_adds_up(tree_model, X.assign(x5="never seen"))
    assert_adds_up(tree_model.fit(X[:100], y[:100] > 0), X)


def test_a_lone_leaf_and_a_lone_class_have_nothing_to_explain():
    X = [[1], [2]]
    for model in ft.DecisionTreeRegressor(), ft.C45Classifier(), ft.AdaBoostClassifier():
        assert model.fit(X, [1, 1]).shap_values(X).tolist() == [[0], [0]]
        assert model.expected_value_ == (not isinstance(model, ft.AdaBoostClassifier))


def test_boosting_explains_the_score_before_the_link():
    _, X, y = problem(1, "poisson")
    model = ft.GradientBoostingRegressor(loss="poisson", n_estimators=10).fit(X, y)
    totals = model.shap_values(X).sum(axis=1) + model.expected_value_
    np.testing.assert_allclose(np.exp(totals), model.predict(X), rtol=1e-12)


def test_a_derived_feature_is_attributed_to_its_sources_equally():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 33, (2, 9000))
    X = pd.DataFrame({"x": rng.normal(size=9000), "a": pd.Categorical(a), "b": pd.Categorical(b)})
    y = rng.normal(size=(33, 33))[a, b] + rng.normal(size=33)[a] + X["x"]
    model = ft.GradientBoostingRegressor(
        n_estimators=4, max_leaf_nodes=8, target_statistics=True, random_state=0
    ).fit(X, y)
    schema, matrix = model._schema, model._read(X[:4])
    derived = schema.derived._tables.look_up(matrix)
    codes = [X[name][:4].map(schema.features[i].category_codes) for i, name in ((1, "a"), (2, "b"))]
    values, expected = summed(model.trees_, np.column_stack([X["x"][:4], *codes, derived]))
    of_pairs = np.repeat(schema.derived.sources[:, 1] >= 0, schema.derived.values.shape[1])
    assert values[:, 3:][:, of_pairs].any()
    credited = np.array([schema.attribute_to_sources(row) for row in values[:, :, 0]])
    assert_is_shapley(model, X[:4], credited, expected)


def test_edited_trees_are_explained_afresh():
    numbers, X, y = problem(3)
    host = ft.C45Classifier(pruning=None, max_depth=2).fit(X[["x2", "x6"]], y)
    subtree = ft.DecisionTreeClassifier(max_depth=3).fit(X[["x2", "x6"]], y)
    before = host.shap_values(X)
    for leaf in np.flatnonzero(host.tree_.kind == ft.Tree.LEAF)[::-1]:
        host = host.graft(leaf, subtree)
    assert_is_shapley(host, X[:40], *shapley(host.tree_, numbers[:40, [2, 6]]))
    assert not np.allclose(host.shap_values(X), before)
    host = host.collapse([1])
    assert_is_shapley(host, X[:40], *shapley(host.tree_, numbers[:40, [2, 6]]))


def test_a_model_that_was_explained_can_be_freed():
    _, X, y = problem(2)
    model = ft.AdaBoostClassifier(ft.C45Classifier(), n_estimators=2).fit(X, y)
    model.shap_values(X)
    tree = weakref.ref(model.trees_[0])
    del model
    gc.collect()
    assert tree() is None


def test_many_classes():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 4)), np.arange(600) % 200
    model = ft.DecisionTreeClassifier().fit(X[:200], y[:200])
    assert_is_shapley(model, X[-2:], *shapley(model.tree_, X[-2:]))
    assert_adds_up(ft.ExtraTreesClassifier(3, min_samples_leaf=9, random_state=0).fit(X, y), X)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_integers_too_wide_for_a_double(as_sparse):
    X = 2**60 + np.arange(40).reshape(-1, 1)
    model = ft.DecisionTreeRegressor().fit(X, np.arange(40))
    values = model.shap_values(sparse.csr_array(X) if as_sparse else X)
    np.testing.assert_allclose(values[:, 0], np.arange(40) - 19.5, rtol=1e-13)


def test_sparse_rows_get_the_values_of_dense_ones():
    numbers, _, y = problem(3)
    model = ft.RandomForestClassifier(5, random_state=0).fit(numbers, y)
    np.testing.assert_array_equal(
        model.shap_values(sparse.csc_array(numbers)), model.shap_values(numbers)
    )


@pytest.mark.parametrize("fraction", [1e-3, 0.5, 0.999])
@pytest.mark.parametrize("depth", [31, 33, 88, 100, 2000])
def test_a_chain_of_identical_columns_divides_its_value_equally(depth, fraction):
    X = np.zeros((2, depth))
    model = regressor_with(chain(range(depth), fraction, [0] * depth + [1]), X)
    np.testing.assert_allclose(model.shap_values(X), (1 - fraction**depth) / depth, rtol=1e-9)


@pytest.mark.parametrize(("depth", "n_columns"), [(100, 100), (1000, 1000), (30_000, 30)])
def test_deep_chains_add_up(depth, n_columns):
    rng = np.random.default_rng(0)
    X = rng.random((12, n_columns)) < np.geomspace(0.1 / n_columns, 1, 12)[:, None]
    tree = chain(np.arange(depth) % n_columns, 1 - 1 / depth, rng.normal(size=depth + 1))
    assert_adds_up(regressor_with(tree, X), X, 1e-11)


@pytest.mark.parametrize(
    "model",
    [
        ft.RandomForestClassifier(10, random_state=0),
        ft.BaggingClassifier(ft.C45Classifier(), random_state=0),
        ft.GradientBoostingRegressor(n_estimators=30, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_bits_depend_on_neither_threads_nor_vectors_nor_other_rows(model):
    _, X, y = problem(3, n_rows=700)
    values = model.set_params(n_jobs=1).fit(X, y).shap_values(X)
    try:
        for level in cpu_dispatch.LEVELS:
            cpu_dispatch.use(level)
            np.testing.assert_array_equal(model.set_params(n_jobs=3).shap_values(X), values)
            np.testing.assert_array_equal(model.shap_values(X[5:14]), values[5:14])
    finally:
        cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


@pytest.mark.skipif(os.name != "posix", reason="sends itself a signal")
def test_ctrl_c_stops_it(request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    X = np.zeros((2, 10))
    model = regressor_with(chain(np.arange(50_000) % 10, 0.9, np.ones(50_001)), X)
    before = model.shap_values(X)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.shap_values(np.broadcast_to(X[0], (500_000, 10)))
    np.testing.assert_array_equal(model.shap_values(X), before)


@pytest.mark.skipif(os.name != "posix", reason="the allocation itself fails")
def test_a_result_too_large_for_memory_is_rejected():
    model = ft.DecisionTreeClassifier().fit(np.eye(500), np.arange(500) % 250)
    with pytest.raises(MemoryError, match=r"100,000\.0 GB.*fewer rows"):
        model.shap_values(np.broadcast_to(0.0, (100_000_000, 500)))


def test_the_shap_package_agrees():
    shap = pytest.importorskip("shap")
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 16)).astype(np.float32)
    model = ft.RandomForestRegressor(3, random_state=0).fit(X, np.sin(X).sum(axis=1))
    trees = [
        {
            "children_left": tree.first_child,
            "children_right": tree.first_child + (tree.first_child > 0),
            "children_default": tree.first_child + tree.missing_child,
            "features": tree.feature,
            "thresholds": np.nan_to_num(tree.threshold),
            "values": tree.value / 3,
            "node_sample_weight": tree.weight,
        }
        for tree in model.trees_
    ]
    theirs = shap.TreeExplainer({"trees": trees}).shap_values(X[:20])
    np.testing.assert_allclose(model.shap_values(X[:20]), theirs, atol=1e-11)


@pytest.mark.parametrize(
    "cls", [ft.C45Classifier, ft.RandomForestClassifier, ft.GradientBoostingClassifier]
)
def test_the_raw_titanic_frame(cls):
    X = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = X.pop("Survived")
    with pytest.warns(ft.IgnoredColumnsWarning):
        model = cls().fit(X, y)
    sizes = np.abs(assert_adds_up(model, X, 1e-11)).reshape(*X.shape, -1).mean(axis=(0, 2))
    assert X.columns[sizes.argmax()] == "Sex"
    assert not sizes[X.columns.isin(model.ignored_features_)].any()
