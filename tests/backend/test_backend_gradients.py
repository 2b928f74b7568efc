"""Trees from gradients, against Newton's formula, exact trees and our own boosting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree.backend import Predictor, Table, _gradients
from helpers.forms import NUMERIC, mixed_frame
from helpers.tables import assert_same_tree

FRAME, VALUES = mixed_frame(400)
FRAME = FRAME.assign(empty=np.nan)[["empty", *FRAME]].round({"size": 1})
TABLE = Table(FRAME)
rng = np.random.default_rng(0)
GRADIENTS, HESSIANS = VALUES - 4 + rng.normal(size=400), rng.uniform(0.1, 2, 400)
WEIGHTS = rng.uniform(1, 5, 400) * (rng.random(400) < 0.8)


def predictions(tree, table=TABLE):
    return Predictor(tree, table).predict(table)[:, 0]


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (3, 7)])
@pytest.mark.parametrize(("g", "h"), [(1, 1), (1e-30, 1e-30), (1e30, 1e-12), (1e-20, 1e20)])
def test_a_leaf_takes_newtons_step_at_any_scale(g, h, l1, l2):
    options = {"l1_regularization": l1 * g, "l2_regularization": l2 * h, "learning_rate": 0.5}
    tree = TABLE.grow_from_gradients(GRADIENTS * g, HESSIANS * h, WEIGHTS, **options)
    ft.Tree(tree.arrays, 6, 1)
    leaves, nodes = np.unique(Predictor(tree, TABLE).apply(FRAME)[:, 0], return_inverse=True)
    G, H, W = (np.bincount(nodes, WEIGHTS * each) for each in (GRADIENTS, HESSIANS, 1))
    assert len(leaves) > 8
    expected = -0.5 * (G - G.clip(-l1, l1)) / (H + l2)
    assert_allclose(tree.value[leaves, 0] * h / g, expected, atol=1e-5)
    assert_allclose(tree.weight[leaves], W, rtol=1e-6)
    assert tree.n_samples[0] == np.count_nonzero(WEIGHTS)


def test_it_is_the_exact_tree_of_newtons_targets_when_bins_lose_nothing():
    table, limits = Table(FRAME.drop(columns="town")), {"max_leaf_nodes": 6, "min_samples_leaf": 1}
    tree = table.grow_from_gradients(GRADIENTS, HESSIANS, **limits)
    exact = table.grow(ft.DecisionTreeRegressor(**limits), -GRADIENTS / HESSIANS, HESSIANS)
    assert_allclose(predictions(tree, table), predictions(exact, table), atol=1e-5)


def test_a_loop_of_them_is_our_gradient_boosting():
    options = {"learning_rate": 0.3, "max_leaf_nodes": 6, "min_samples_leaf": 10}
    options |= {"l2_regularization": 2.0, "subsample": 1.0, "max_features": None}
    scores = np.full(400, VALUES.mean())
    for _ in range(8):
        scores += predictions(TABLE.grow_from_gradients(scores - VALUES, **options))
    model = ft.GradientBoostingRegressor(n_estimators=8, target_statistics=False, **options)
    assert_allclose(scores, model.fit(FRAME, VALUES).predict(FRAME), atol=1e-4)


def test_a_split_must_gain_enough_in_the_callers_units():
    table, gradients, hessians = Table([[0], [1]]), [60, -60], [4, 4]
    gain = 2 * 60**2 / 4
    for minimum, n_leaves in (0.99 * gain, 2), (1.01 * gain, 1):
        tree = table.grow_from_gradients(
            gradients, hessians, min_samples_leaf=1, min_split_gain=minimum
        )
        assert tree.n_leaves == n_leaves


def test_a_monotonic_constraint_holds():
    tree = TABLE.grow_from_gradients(
        GRADIENTS * np.sin(FRAME["rooms"] * 2), monotonic_cst={"rooms": 1}
    )
    by_rooms = [Predictor(tree, TABLE).predict(FRAME.assign(rooms=n)) for n in range(5)]
    assert np.diff(by_rooms, axis=0).min() >= 0 < np.diff(by_rooms, axis=0).max()


def test_a_table_is_binned_once(monkeypatch):
    calls, bin_table = [], _gradients.bin_table
    monkeypatch.setattr(_gradients, "bin_table", lambda *args: calls.append(1) or bin_table(*args))
    table = Table(FRAME)
    trees = [table.grow_from_gradients(GRADIENTS, None, w) for w in (None, WEIGHTS, None)]
    assert len(calls) == 1
    assert_same_tree(trees[0], trees[2])


def test_draws_follow_the_seed_and_not_the_threads():
    X, y = mixed_frame(6000)
    first, again, other = (
        Table(X, n_jobs=n).grow_from_gradients(y, subsample=0.5, max_features=2, random_state=seed)
        for n, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert_same_tree(first, again)
    assert not np.array_equal(first.value, other.value)
    assert 2800 < first.n_samples[0] < 3200


@pytest.mark.parametrize("form", ["csr", "float32"])
def test_other_forms_give_the_same_predictions(form):
    X = FRAME[["size", "rooms"]].to_numpy()
    dense, other = Table(X), Table(NUMERIC[form](X))
    assert_array_equal(*(predictions(t.grow_from_gradients(GRADIENTS), t) for t in (dense, other)))


def test_no_gradient_gives_no_step():
    assert TABLE.grow_from_gradients(np.zeros(400)).value.tolist() == [[0]]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"gradients": GRADIENTS[1:]}, "X has 400 rows"),
        ({"gradients": GRADIENTS * np.nan}, "gradients is missing"),
        ({"gradients": GRADIENTS * np.inf}, "gradients holds infinity"),
        ({"gradients": np.ones((400, 2))}, "a tree for each"),
        ({"hessians": HESSIANS - 1}, "hessians must be at least 0"),
        ({"hessians": HESSIANS * 0}, "some above"),
        ({"sample_weight": -HESSIANS}, "negative"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes must"),
        ({"max_bins": 1000}, "max_bins must"),
        ({"learning_rate": -1}, "learning_rate must"),
        ({"monotonic_cst": {"town": 1}}, "no order"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        TABLE.grow_from_gradients(**{"gradients": GRADIENTS} | mistake)
