"""Interaction constraints, checked on every path of every tree."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

import fasttree as ft
from fasttree.distributed import _boosting
from helpers.partitioned import (
    InProcessFrame,
    assert_same_model,
    fit_locally,
    raw_table,
    split_unevenly,
)


def table(n_rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    y = X[:, 0] * X[:, 1] + X[:, 1] * X[:, 2] + X[:, 3] * X[:, 4] + X.sum(axis=1)
    return pd.DataFrame(X, columns=list("abcdef")), y + rng.normal(size=n_rows) / 2


def booster(interaction_cst, **params):
    params = {"n_estimators": 20} | params
    return ft.GradientBoostingRegressor(interaction_cst=interaction_cst, **params)


def paths(model):
    """The input columns on each path from a root to a leaf."""
    schema = model._schema
    sources = [{column} for column in range(len(schema.features))]
    if schema.derived is not None:
        for pair in schema.derived.sources.tolist():
            sources += [set(pair) - {-1}] * schema.derived.values.shape[1]
    found = set()
    for tree in model.trees_:
        stack = [(0, frozenset())]
        while stack:
            node, above = stack.pop()
            if tree.feature[node] < 0:
                found.add(above)
            stack += [(child, above | sources[tree.feature[node]]) for child in tree.children(node)]
    return found


def assert_obeys(model, sets):
    assert [path for path in paths(model) if not any(path <= set(each) for each in sets)] == []


@pytest.mark.parametrize("max_features", [None, 0.5, 1])
@pytest.mark.parametrize(
    ("given", "sets"),
    [
        ("no_interactions", list(combinations(range(6), 1))),
        ("pairwise", list(combinations(range(6), 2))),
        ([{0, 1}], [{0, 1}, {2, 3, 4, 5}]),
        ([("a", "b"), ["b", 2], {"a", "c"}, ()], [{0, 1}, {1, 2}, {0, 2}, {3, 4, 5}]),
        (np.array([[0, 1, 2], [2, 3, 4]]), [{0, 1, 2}, {2, 3, 4}, {5}]),
    ],
)
def test_paths_stay_within_the_sets_and_fill_them(given, sets, max_features):
    model = booster(given, max_features=max_features, n_estimators=60).fit(*table())
    assert_obeys(model, sets)
    assert max(map(len, paths(model))) == max(map(len, sets))
    assert set().union(*paths(model)) == set(range(6))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (None, [range(6)]),
        (None, []),
        ("pairwise", list(combinations("abcdef", 2))),
        ("no_interactions", [[name] for name in "abcde"]),
    ],
)
def test_equivalent_constraints_give_the_same_bits(one, other):
    X, y = table()
    first, second = (booster(each, max_features=0.5).fit(X, y) for each in (one, other))
    assert_array_equal(first.predict(X), second.predict(X))


def test_no_draw_of_features_is_wasted_on_forbidden_ones():
    model = booster("no_interactions", max_features=1, max_leaf_nodes=8).fit(*table())
    assert {tree.n_leaves for tree in model.trees_} == {8}


@pytest.mark.parametrize("task", ["values", "three"])
def test_without_interactions_the_scores_are_additive(task):
    frame = raw_table(600, task).assign(street=lambda f: pd.Categorical(f.index % 50))
    family = ft.GradientBoostingRegressor if task == "values" else ft.GradientBoostingClassifier
    model = family(interaction_cst="no_interactions", n_estimators=25, target_statistics=True)
    fit_locally(model, frame, "w")
    score = getattr(model, "decision_function", model.predict)
    X = frame.drop(columns=["y", "w"])
    base = X.iloc[[0] * len(X)].reset_index(drop=True)
    effects = [score(base.assign(**{name: X[name]})) - score(base) for name in X]
    assert model._schema.derived is not None
    assert_allclose(score(X), score(base) + sum(effects), atol=1e-9)


@pytest.mark.parametrize(
    ("given", "sets", "pairs"),
    [
        ("no_interactions", [{1}, {2}, {3}, {4}], []),
        ("pairwise", list(combinations(range(1, 5), 2)), [{1, 2}, {1, 3}, {2, 3}]),
        ([{"p", "q"}, {"q", "x"}], [{1, 2}, {2, 4}, {3}], [{1, 2}]),
    ],
)
def test_derived_features_count_as_their_sources(given, sets, pairs):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(0, 34, (3, 8000)), rng.normal(size=8000)
    y = rng.normal(size=(34, 34))[codes[0], codes[1]] + np.sin(codes).sum(axis=0) * (1 + x)
    X = pd.DataFrame({"empty": None, **dict(zip("pqr", map(pd.Categorical, codes), strict=True))})
    model = booster(given, target_statistics=True).fit(X.assign(x=x), y)
    sources = model._schema.derived.sources.tolist()
    assert sorted(map(sorted, pairs)) == sorted(sorted(pair) for pair in sources if pair[1] >= 0)
    assert_obeys(model, sets)
    assert any((tree.feature >= 5).any() for tree in model.trees_)


@pytest.mark.parametrize("given", ["no_interactions", "pairwise", [{0, 1}, {1, 2}]])
def test_it_is_as_accurate_as_scikit_learn(given):
    (X, y), test = table(2000), table(2000, seed=1)
    ours = booster(given, n_estimators=60, l2_regularization=0).fit(X, y)
    theirs = HistGradientBoostingRegressor(interaction_cst=given, max_iter=60).fit(X, y)
    assert ours.score(*test) == pytest.approx(theirs.score(*test), abs=0.02)


def test_positions_in_a_wide_sparse_table_count_its_empty_columns():
    X, y = table()
    columns = np.arange(1, 7) * 9000
    dense = sp.coo_array(X.where(X > 0, 0).to_numpy())
    wide = sp.csr_array((dense.data, (dense.row, columns[dense.col])), shape=(len(y), 60_000))
    model = booster([{0, *columns[:2]}, columns[1:3]]).fit(wide, y)
    assert_obeys(model, [columns[:2], columns[1:3], columns[3:]])
    assert frozenset(columns[3:]) in paths(model)


def test_threads_and_constant_columns_change_nothing():
    X, y = table(9000)
    X.insert(0, "constant", 1.0)
    given = [{"a", "b", "constant"}, {"b", "c"}]
    one, four = (booster(given, max_features=0.5, n_jobs=n).fit(X, y) for n in (1, 4))
    assert_array_equal(one.predict(X), four.predict(X))
    assert_obeys(one, [{1, 2}, {2, 3}, {4, 5, 6}])


@pytest.mark.parametrize("max_work", [0, 10**9], ids=["in passes", "on one worker"])
@pytest.mark.parametrize("given", ["pairwise", [{"a", "b"}, {"b", "city"}]])
def test_a_distributed_fit_is_that_of_one_machine(monkeypatch, given, max_work):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", max_work)
    frame = raw_table(1500, "values").drop(columns="w")
    frame.insert(0, "constant", 1.0)
    model = booster(given, n_estimators=4, max_features=0.7)
    expected = fit_locally(clone(model), frame)
    assert_same_model(InProcessFrame(split_unevenly(frame)).fit(model), expected)
    assert model.params_ == expected.params_


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"a", "aa"}], "names 'aa', which is not a column of X. Did you mean 'a'"),
        ([[0, 6]], "position 6"),
        ([[-1]], "position -1"),
        ([[True, False]], "names True"),
        ([[0.5]], "names 0.5"),
        ([[[0, 1]]], r"names \[0, 1\]"),
        *((bad, "must be None") for bad in ("pairs", ["a", "b"], [0, 1], {"a": ["b"]}, 3)),
        (iter([[0, 1]]), "must be None"),
    ],
)
def test_a_bad_constraint_is_named_and_leaves_the_model(given, message):
    X, y = table(200)
    model = booster(None).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=f"interaction_cst.*{message}"):
        model.set_params(interaction_cst=given).fit(X, y)
    assert_array_equal(model.predict(X), before)
    assert model.params_["interaction_cst"] is None


_FROM_TIGHT_TO_LOOSE = [
    "no_interactions",
    [{"a", "b"}, ("c", "d")],
    "pairwise",
    [range(5), range(1, 6), {0, 5}],
    None,
]


@pytest.mark.parametrize(("i", "j"), list(combinations(range(5), 2)))
def test_a_warm_start_can_only_loosen_a_constraint_even_after_saving(tmp_path, i, j):
    X, y = table(200)
    tight, loose = _FROM_TIGHT_TO_LOOSE[i], _FROM_TIGHT_TO_LOOSE[j]
    model = booster(tight, n_estimators=1, warm_start=True).fit(X, y)
    model.set_params(n_estimators=2).fit(X, y)
    model.set_params(n_estimators=3, interaction_cst=loose).fit(X, y)
    model.set_params(n_estimators=4, interaction_cst=tight).save(tmp_path / "model")
    for each in model, ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        with pytest.raises(ValueError, match="warm_start cannot add or tighten"):
            each.fit(X, y)
        assert each.n_iter_ == 3


def test_a_warm_start_notices_a_set_that_was_edited_in_place():
    X, y = table(200)
    model = booster([{0, 1, 2}], n_estimators=1, warm_start=True).fit(X, y)
    model.interaction_cst[0].remove(2)
    with pytest.raises(ValueError, match="does not let 'a', 'b', 'c' all interact"):
        model.set_params(n_estimators=2).fit(X, y)


@pytest.mark.parametrize(
    "given", ["pairwise", ({"a", 1}, ("c", "d"), frozenset("e")), np.array([[0, 1], [1, 2]])]
)
def test_it_survives_saving(tmp_path, given):
    X, y = table(200)
    model = booster(given).fit(X, y)
    model.save(tmp_path / "model")
    loaded = ft.load(tmp_path / "model")
    assert loaded.interaction_cst == (given.tolist() if isinstance(given, np.ndarray) else given)
    assert_array_equal(loaded.fit(X, y).predict(X), model.predict(X))
