"""C4.5 against J48's results, published figures and a reference implementation."""

import json

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree._core.prune.error_based import estimate_errors
from fasttree._data.validation.scheme import assign_stratified_folds
from fasttree._estimators.tree import c45
from fasttree._tree.pruning import confidence_limits
from helpers.tables import SHAPE, assert_same_tree, data_file
from reference import c45 as reference

J48_SETS = """
    anneal audiology autos balance-scale breast-cancer breast-w car colic contact-lenses credit-a
    credit-g diabetes glass heart-c heart-h hepatitis hypothyroid ionosphere iris kr-vs-kp labor
    letter lymph mushroom primary-tumor segment sick sonar soybean splice tic-tac-toe vehicle vote
    vowel waveform-5000 weather.nominal weather.numeric zoo
"""
MODES = [
    {"pruning": None},
    {"pruning": "error_based"},
    {"subtree_raising": False},
    {"pruning": "reduced_error"},
]
LIMITS = [{}, {"min_samples_leaf": 1, "confidence": 0.5}, {"max_depth": 2, "confidence": 0.1}]
LIMITS += [{"min_samples_leaf": 1}, {"min_samples_leaf": 4}]

# Quinlan's golf table.
GOLF = pd.DataFrame(
    {
        "outlook": pd.Categorical.from_codes(
            [0, 0, 1, 2, 2, 2, 1, 0, 0, 2, 0, 1, 1, 2], ["sunny", "overcast", "rain"]
        ),
        "temperature": [85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
        "humidity": [85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80],
        "windy": [mark == "y" for mark in "nynnnyynnnyyny"],
    }
)
PLAY = ["play" if mark == "y" else "stay" for mark in "nnyyynynyyyyyn"]


def declared(values, levels):
    return pd.Series(pd.Categorical(list(values), list(levels)))


def public_table(name):
    X = pd.read_parquet(data_file(f"uci/{name}.parquet"))
    return X, X.pop("target")


def differences_from_j48(name, key, X, y):
    folder = data_file("").parent / "reference" / "j48"
    facts = json.loads((folder / "sizes.json").read_text())[name]
    model = ft.C45Classifier(pruning="error_based" if key == "pruned" else None).fit(X, y)
    ft.Tree(model.tree_.arrays, model.tree_.n_features, model.tree_.n_values)
    with np.load(folder / f"{name}.npz") as saved:
        expected = saved[key][:, [facts["classes"].index(label) for label in model.classes_]]
    return (
        model.tree_.n_nodes - facts[key]["nodes"],
        model.tree_.n_leaves - facts[key]["leaves"],
        int((np.abs(model.predict_proba(X) - expected).max(axis=1) > 1e-6).sum()),
    )


@pytest.mark.parametrize("key", ["pruned", "unpruned"])
@pytest.mark.parametrize("name", [name for name in J48_SETS.split() if name != "glass"])
def test_sizes_and_probabilities_are_those_of_j48(name, key):
    assert differences_from_j48(name, key, *public_table(name)) == (0, 0, 0)


@pytest.mark.parametrize("pruning", ["error_based", None])
@pytest.mark.parametrize("scale", [1, 1000])
def test_glass_has_the_tree_that_j48_grows_once_the_refractive_index_is_rescaled(scale, pruning):
    X, y = public_table("glass")
    model = ft.C45Classifier(pruning=pruning).fit(X.assign(RI=X["RI"] * scale), y)
    wrong = model.predict(X.assign(RI=X["RI"] * scale)) != y
    assert (model.tree_.n_nodes, model.tree_.n_leaves, wrong.sum()) == (51, 26, 13)


@pytest.mark.parametrize("key", ["pruned", "unpruned"])
def test_glass_matches_j48_once_values_within_its_tolerance_are_merged(key):
    X, y = public_table("glass")
    values, indices = np.unique(X["RI"], return_inverse=True)
    starts_a_run = np.append(True, values[:-1] + 1e-5 < values[1:])
    X["RI"] = values[starts_a_run][np.cumsum(starts_a_run) - 1][indices]
    assert differences_from_j48("glass", key, X, y) == (0, 0, 0)


@pytest.mark.parametrize("pruning", ["error_based", None])
def test_the_golf_tree(pruning):
    tree = ft.C45Classifier(pruning=pruning).fit(GOLF, PLAY).tree_
    assert tree.feature.tolist() == [0, 2, -1, 3, -1, -1, -1, -1]
    assert tree.weight.tolist() == [14, 5, 4, 5, 2, 3, 3, 2]
    assert tree.threshold[1] == 75  # the midpoint is 77.5, and 75 is in an overcast row
    assert tree.value[tree.feature < 0, 0].tolist() == [1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("weight", "errors", "added"),
    [
        (2, 0, 1),
        (6, 0, 1.2378),
        (5, 2, 1.2220),
        (14, 5, 1.7611),
        (16, 1, 1.4757),
        (100, 10, 2.7496),
        (3.5, 0.5, 1.1308),
        (1.4, 1, 0.4),
    ],
)
def test_the_errors_added_to_a_leaf(weight, errors, added):
    leaf = np.array([weight], float), np.array([errors], float)
    estimate = estimate_errors(*leaf, confidence_limits(0.25))[0]
    assert estimate - errors == pytest.approx(added, abs=5e-5)


def compare_with_reference(seed, **params):
    X, frame, y, w, sizes, n_classes = reference.random_table(seed)
    model = ft.C45Classifier(random_state=seed, **params).fit(frame, y, w)
    labels = y.to_numpy(int)
    cases, held_out = reference.as_cases(X, labels, w), []
    if model.pruning == "reduced_error":
        folds = assign_stratified_folds(
            np.full(len(y), True) if w is None else w > 0, labels, 3, seed
        )
        assigned = list(zip(cases, folds[folds >= 0], strict=True))
        cases, held_out = (
            [c for c, fold in assigned if (fold == 2) == out] for out in (False, True)
        )
    expected = reference.C45(cases, sizes, n_classes, held_out, **params)
    classes = model.classes_.astype(int)
    reference.assert_matches(model.tree_, expected.root, classes)
    ft.Tree(model.tree_.arrays, model.tree_.n_features, model.tree_.n_values)

    missing = np.random.default_rng(seed).random(X.shape) < 0.3
    rows = reference.as_cases(np.where(missing, np.nan, X), labels)
    probabilities = np.array(
        [reference.predict_row(expected.root, row[0], True)[classes] for row in rows]
    )
    found = model.predict_proba(frame.mask(missing))
    np.testing.assert_allclose(found, probabilities, atol=1e-7)
    assert (model.predict(frame.mask(missing)) == classes[found.argmax(axis=1)]).all()
    return expected


@pytest.mark.parametrize("criterion", ["gain", "gain_ratio"])
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("number", range(5))
def test_random_tables_give_the_reference_tree(number, mode, criterion):
    seed = number + 5 * MODES.index(mode) + 21 * (criterion == "gain")
    compare_with_reference(seed, threshold_criterion=criterion, **mode, **LIMITS[number])


@pytest.mark.parametrize("seed", [5, 10, 23, 32, 40, 59, 244, 253])
def test_raised_subtrees_are_those_of_the_reference_tree(seed):
    assert compare_with_reference(seed).n_raised


@pytest.mark.parametrize(
    ("n_rows", "n_declared", "min_rows", "side"),
    [(200, 2, 2, 10), (200, 5, 2, 4), (200, 2, 12, 12), (1000, 2, 2, 25), (1000, 2, 60, 60)],
)
def test_a_threshold_leaves_a_tenth_of_a_declared_class_on_each_side(
    n_rows, n_declared, min_rows, side
):
    x = np.arange(n_rows)
    y = declared((x < side - 1) * 1, range(n_declared))
    model = ft.C45Classifier(min_samples_leaf=min_rows, max_depth=1, pruning=None).fit(
        x[:, None], y
    )
    assert model.tree_.weight.tolist() == [n_rows, side, n_rows - side]


@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-300, 0), (1e-7, 0), (1 / 3, 0), (1e300, 0), (1.8, 32), (1, 1e6)]
)
@pytest.mark.parametrize("seed", range(4))
def test_rescaling_never_changes_the_tree(seed, scale, shift):
    X, _, y, w, *_ = reference.random_table(seed, 500)
    model = ft.C45Classifier(threshold_criterion="gain_ratio" if seed % 2 else "gain")
    tree, rescaled = model.fit(X, y, w).tree_, model.fit(X * scale + shift, y, w).tree_
    assert_same_tree(rescaled, tree, ["feature", "first_child", "n_samples"])
    for node in np.flatnonzero(tree.kind == tree.THRESHOLD):
        values = X[slice(None) if w is None else w > 0, tree.feature[node]]
        goes_left = values * scale + shift <= rescaled.threshold[node]
        np.testing.assert_array_equal(goes_left, values <= tree.threshold[node])
    np.testing.assert_allclose(rescaled.value, tree.value, atol=1e-9)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("total", [1, 1e-200, 299])
def test_small_weights_are_scaled_up_to_rows(total, mode):
    _, frame, y, *_ = reference.random_table(4, 300)
    expected = ft.C45Classifier(**mode).fit(frame, y).tree_
    tree = ft.C45Classifier(**mode).fit(frame, y, np.full(300, total / 300)).tree_
    assert tree.n_nodes > 1
    assert_same_tree(tree, expected, SHAPE)
    np.testing.assert_allclose(tree.weight, expected.weight)


@pytest.mark.parametrize(
    ("outlook", "humidity", "windy", "play", "node"),
    [
        ("sunny", None, True, 2 / 5, 1),
        ("rain", 70, None, 3 / 5, 3),
        (None, 70, True, 9 / 14, 0),
        (None, 90, True, 4 / 14, 0),
        ("snow", 90, True, 4 / 14, 0),
        ("snow", None, False, 11 / 14, 0),
    ],
)
@pytest.mark.filterwarnings("ignore::fasttree.UnseenCategoriesWarning")
def test_missing_and_unseen_values_go_down_every_branch(outlook, humidity, windy, play, node):
    model = ft.C45Classifier().fit(GOLF, PLAY)
    row = {"outlook": outlook, "temperature": 70, "humidity": humidity, "windy": windy}
    for X in row, pd.DataFrame([row] * 300):
        assert np.abs(model.predict_proba(X) - [play, 1 - play]).max() < 1e-12
        assert set(model.predict(X)) == {"play" if play > 0.5 else "stay"}
        assert set(model.apply(X)) == {node}


def test_a_declared_value_without_rows_has_a_leaf_that_predicts_as_its_parent():
    X = {"sky": declared("aabbb", "azb")}
    model = ft.C45Classifier().fit(X, declared("nnyyy", "ymn"))
    assert model.tree_.weight.tolist() == [5, 2, 0, 3]
    assert model.classes_.tolist() == ["n", "y"]
    assert model.apply({"sky": "z"}) == [2]
    assert model.predict_proba({"sky": "z"}).tolist() == [[0.4, 0.6]]


@pytest.mark.parametrize("order", ["abc", "cab", "bca"])
@pytest.mark.parametrize("pruning", ["error_based", None])
def test_ties_go_to_the_first_declared_class(pruning, order):
    y, model = declared("aaabbbccc", order), ft.C45Classifier(pruning=pruning)
    assert model.fit({"x": [0] * 9}, y).predict({"x": 0}) == [order[0]]
    model.fit({"x": declared("pppqqqrrr", "pqrs")}, y)
    X = {"x": ["s", None, "unseen"]}
    assert model.predict(X).tolist() == [order[0]] * 3
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == [order[0]] * 3


def test_reduced_error_pruning_holds_out_a_seeded_third():
    _, frame, y, *_ = reference.random_table(0, 600)
    unseeded, zero, one = (
        ft.C45Classifier(pruning="reduced_error", random_state=seed).fit(frame, y).tree_
        for seed in (None, 0, 1)
    )
    assert_same_tree(unseeded, zero)
    assert zero.weight[0] == one.weight[0] == 400
    assert zero.weight.tolist() != one.weight.tolist()


def test_too_many_nodes_are_refused_and_the_column_is_named(monkeypatch):
    X = {"unused": [None] * 8, "code": pd.Categorical([0, 1] * 4, range(100))}
    X["x"] = [0, 0, 0, 1, 1, 1, 1, 1]
    y = [0, 1] * 4
    monkeypatch.setattr(c45, "MAX_NODES", 101)
    assert ft.C45Classifier().fit(X, y).tree_.n_nodes == 101
    monkeypatch.setattr(c45, "MAX_NODES", 100)
    with pytest.raises(ValueError, match=r"'code' has 100 categories.* 101 nodes"):
        ft.C45Classifier().fit(X, y)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("depth", [1, 2])
def test_max_depth(depth, mode):
    _, frame, y, *_ = reference.random_table(0, 600)
    assert ft.C45Classifier(**mode).fit(frame, y).get_depth() > depth
    assert ft.C45Classifier(max_depth=depth, **mode).fit(frame, y).get_depth() == depth


@pytest.mark.parametrize("pruning", ["error_based", "reduced_error", None])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("min_samples_leaf", value) for value in (0, 0.5, True, None)),
        *(("confidence", value) for value in (0.0, 0.51, np.nan, "low")),
        ("pruning", True),
        ("pruning", "none"),
        ("subtree_raising", 1),
        ("threshold_criterion", "entropy"),
        ("max_depth", 0),
        ("random_state", -1),
        ("random_state", "seed"),
    ],
)
def test_a_bad_parameter_is_named_even_if_it_is_not_used(name, value, pruning):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        ft.C45Classifier(**{"pruning": pruning, name: value}).fit(GOLF, PLAY)
