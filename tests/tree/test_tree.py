"""`Tree` takes valid arrays, refuses all others, and never changes."""

import copy
import pickle

import numpy as np
import pytest
from numpy import inf, nan

import fasttree as ft
from helpers.tables import assert_same_tree

LEAF, THRESHOLD, CATEGORY_SET = ft.Tree.LEAF, ft.Tree.THRESHOLD, ft.Tree.CATEGORY_SET

# The root splits on a number, and its second child on a category.
ARRAYS = {
    "kind": [THRESHOLD, LEAF, CATEGORY_SET, LEAF, LEAF],
    "feature": [0, -1, 1, -1, -1],
    "first_child": [1, -1, 3, -1, -1],
    "n_children": [2, 0, 2, 0, 0],
    "missing_child": [1, 0, 0, 0, 0],
    "upper": [nan, 2.5, inf, nan, nan],
    "upper_remainder": [0, 0, 0, 0, 0],
    "n_samples": [8, 4, 4, 3, 1],
    "weight": [8.0, 4.0, 4.0, 3.0, 1.0],
    "impurity": [0.46875, 0.0, 0.375, 0.0, 0.0],
    "category_start": [0, 0, 0, 0, 2, 2],
    "categories": [0, 2],
    "value_start": [0, 2, 3, 5, 6, 7],
    "value_index": [0, 1, 0, 0, 1, 1, 0],
    "value_data": [0.625, 0.375, 1.0, 0.25, 0.75, 1.0, 1.0],
}


@pytest.fixture
def tree():
    return ft.Tree(ARRAYS, n_features=2, n_values=2)


def test_a_tree_describes_its_arrays(tree):
    np.testing.assert_equal(tree.arrays, ARRAYS)
    assert (tree.n_nodes, tree.n_leaves, tree.depth) == (5, 3, 2)
    assert tree.parent.tolist() == [-1, 0, 0, 2, 2]
    assert tree.node_depth.tolist() == [0, 1, 1, 2, 2]
    assert tree.value.tolist() == [[0.625, 0.375], [1, 0], [0.25, 0.75], [0, 1], [1, 0]]
    assert repr(tree) == "<Tree: 5 nodes, 3 leaves, depth 2>"


def test_a_hand_made_tree_routes_rows(tree):
    model = ft.DecisionTreeClassifier(categorical_features=[1])
    model.fit([[0, 0], [0, 1], [0, 2]], [0, 1, 1]).tree_ = tree
    rows = [[2.5, 0], [2.6, 0], [3, 1], [3, 2], [nan, 1], [3, nan], [3, 7]]
    assert model.apply(rows).tolist() == [1, 3, 4, 3, 4, 3, 4]
    assert model.feature_importances_ == pytest.approx([0.6, 0.4])


# The root has three intervals. The second has a branch for each of three categories, one empty.
MULTIWAY = {
    "kind": [THRESHOLD, LEAF, CATEGORY_SET, LEAF, LEAF, LEAF, LEAF],
    "feature": [0, -1, 1, -1, -1, -1, -1],
    "first_child": [1, -1, 4, -1, -1, -1, -1],
    "n_children": [3, 0, 3, 0, 0, 0, 0],
    "upper": [nan, 1, 2, inf, nan, nan, nan],
    "upper_remainder": [0] * 7,
    "n_samples": [8, 2, 4, 2, 3, 1, 0],
    "weight": [8, 2, 4, 2, 3, 1, 0],
    "impurity": [0.5, 0, 0.375, 0, 0, 0, 0],
    "category_start": [0, 0, 0, 0, 0, 1, 2, 3],
    "categories": [2, 0, 1],
    "value_start": [0, 2, 3, 5, 6, 7, 8, 9],
    "value_index": [0, 1, 0, 0, 1, 1, 0, 1, 0],
    "value_data": [0.5, 0.5, 1, 0.6, 0.4, 1, 1, 1, 1],  # unlike the mixtures, to tell them apart
}
EVERY_CHILD, NO_CHILD = ft.Tree.EVERY_CHILD, ft.Tree.NO_CHILD


def multiway(at_root, below, **arrays):
    return ft.Tree({**MULTIWAY, "missing_child": [at_root, 0, below, 0, 0, 0, 0], **arrays}, 2, 2)


@pytest.mark.parametrize(
    ("routes", "ends", "fractions"),
    [
        ((2, 1), [3, 3, 5, 5], [0, 0, 0, 0]),
        ((NO_CHILD, NO_CHILD), [0, 0, 2, 2], [0.5, 0.5, 0.6, 0.6]),
        ((EVERY_CHILD, EVERY_CHILD), [0, 0, 2, 2], [0.75, 0.625, 0.75, 0.75]),
        ((EVERY_CHILD, NO_CHILD), [0, 0, 2, 2], [0.75, 0.55, 0.6, 0.6]),
        ((1, EVERY_CHILD), [4, 2, 2, 2], [1, 0.75, 0.75, 0.75]),
    ],
)
def test_a_multiway_tree_routes_rows(routes, ends, fractions):
    model = ft.DecisionTreeClassifier(categorical_features=[1])
    model.fit([[0, 0], [0, 1], [0, 2]], [0, 1, 1]).tree_ = multiway(*routes)
    plain = [[-inf, 0], [1, 0], [1.5, 2], [2, 0], [2, 1], [2.5, 0], [inf, 0]]
    rows = [*plain, [nan, 2], [nan, nan], [2, nan], [2, 7]]
    assert model.apply(rows).tolist() == [1, 1, 4, 5, 6, 3, 3, *ends]
    expected = np.array([1, 1, 1, 0, 1, 0, 0, *fractions])
    assert model.predict_proba(rows)[:, 0] == pytest.approx(expected)
    assert model.predict(rows).tolist() == (expected < 0.5).tolist()
    assert model.tree_.parent.tolist() == [-1, 0, 0, 0, 2, 2, 2]


@pytest.mark.parametrize(
    ("routes", "arrays", "rule"),
    [
        ((3, 0), {}, "missing_child is out of range"),
        ((0, 0), {"upper": [nan, 2, 1, inf, nan, nan, nan]}, "must not fall"),
        ((0, 0), {"upper": [nan, 1, nan, inf, nan, nan, nan]}, "need a bound"),
        ((0, 0), {"categories": [2, 0, 2]}, "same category"),
        ((0, EVERY_CHILD), {"weight": [8, 2, 4, 2, 0, 0, 0]}, "must have weights"),
        ((EVERY_CHILD, 0), {"weight": [1e308] * 7}, "must have weights"),
    ],
)
def test_a_bad_multiway_tree_is_refused(routes, arrays, rule):
    with pytest.raises(ValueError, match=rule):
        multiway(*routes, **arrays)


@pytest.mark.parametrize(
    ("name", "index", "value", "rule"),
    [
        ("kind", 0, 200, "unknown kind"),
        ("kind", 0, 257, "kind must fit uint8"),
        ("kind", 1, THRESHOLD, "two children"),
        ("n_children", 0, 1, "two children"),
        ("first_child", 2, 1, "after their parent"),
        ("first_child", 0, 0, "after their parent"),
        ("first_child", 0, 3, "exactly one parent"),
        ("first_child", 2, 4, "exactly one parent"),
        ("feature", 0, -1, "feature is out of range"),
        ("feature", 2, 2, "feature is out of range"),
        ("feature", 0, 0.5, "feature must fit int32"),
        ("feature", 0, nan, "feature must fit int32"),
        ("feature", 0, 2**32, "feature must fit int32"),
        ("missing_child", 0, -3, "missing_child is out of range"),
        ("missing_child", 1, -1, "missing_child is out of range"),
        ("missing_child", 2, 2, "missing_child is out of range"),
        ("upper", 1, nan, "need a bound"),
        ("upper", 3, 1.0, "need a bound"),
        ("upper", 2, 9.0, "must be infinity"),
        ("upper", 1, "2.5", "upper must be a row of numbers"),
        ("upper_remainder", 1, 1, "has a remainder"),
        ("category_start", 0, -1, "category_start must divide"),
        ("category_start", 3, 3, "category_start must divide"),
        ("category_start", 5, 3, "category_start must divide"),
        ("category_start", 3, 1, "only the child of a category set"),
        ("categories", 0, -1, "categories is out of range"),
        ("categories", 1, 2**31 - 1, "categories is out of range"),
        ("categories", 0, 2, "categories must ascend"),
        ("value_start", 5, 6, "value_start must divide"),
        ("value_index", 1, 2, "value_index is out of range"),
        ("value_index", 1, 0, "value_index must ascend"),
        ("value_data", 3, inf, "value is not finite"),
        ("n_samples", 1, -1, "n_samples is negative"),
        ("weight", 1, inf, "weight is negative or not finite"),
        ("impurity", 1, nan, "impurity is negative or not finite"),
    ],
)
def test_a_bad_entry_is_refused(name, index, value, rule):
    arrays = copy.deepcopy(ARRAYS)
    arrays[name][index] = value
    with pytest.raises(ValueError, match=f"invalid tree: .*{rule}"):
        ft.Tree(arrays, 2, 2)


ONLY_THE_ROOT_TESTS = {"kind": [THRESHOLD, *[LEAF] * 4], "n_children": [2, 0, 0, 0, 0]}
NONE = [-1] * 4


@pytest.mark.parametrize(
    ("arrays", "rule"),
    [
        ({**ARRAYS, "colour": [1]}, "its arrays must be"),
        ({"kind": ARRAYS["kind"]}, "its arrays must be"),
        ({**ARRAYS, "category_start": [0, 0, 0, 0, 1, 2], "categories": [1, 1]}, "same category"),
        ({**ARRAYS, "missing_child": [1, 0, -1, 0, 0], "weight": [8, 8, 0, 0, 0]}, "have weights"),
        ({name: [] for name in ARRAYS}, "number of nodes"),
        ({**ARRAYS, "weight": [ARRAYS["weight"]]}, "weight must be a row"),
        ({**ARRAYS, **ONLY_THE_ROOT_TESTS}, "a leaf's feature and first_child"),
        (
            {**ARRAYS, **ONLY_THE_ROOT_TESTS, "feature": [0, *NONE], "first_child": [1, *NONE]},
            "one parent",
        ),
        (
            {**ARRAYS, "value_start": [0, 2, 2, 4, 5, 6], "value_index": [0, 1] * 3},
            "a node has no value",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_set_of_arrays_is_refused(arrays, rule):
    with pytest.raises(ValueError, match=rule):
        ft.Tree(arrays, 2, 2)


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_of_the_wrong_length_is_refused(name):
    for wrong in ARRAYS[name][:-1], ARRAYS[name] + ARRAYS[name][-1:]:
        with pytest.raises(ValueError, match="invalid tree"):
            ft.Tree({**ARRAYS, name: wrong}, 2, 2)


@pytest.mark.parametrize("sizes", [(0, 2), (2**30, 2), (2, 0), (2, 2**31)])
def test_a_size_out_of_range_is_refused(sizes):
    with pytest.raises(ValueError, match="size is out of range"):
        ft.Tree(ARRAYS, *sizes)


@pytest.mark.parametrize("sizes", [(1.5, 2), (2, 1.5)])
def test_a_fractional_size_is_refused(sizes):
    with pytest.raises((TypeError, ValueError)):
        ft.Tree(ARRAYS, *sizes)


def test_a_tree_keeps_its_own_copy(tree):
    given = {name: array.copy() for name, array in tree.arrays.items()}
    other = ft.Tree(given, 2, 2)
    for array in given.values():
        array.fill(9)
    other.arrays.clear()
    assert_same_tree(tree, other)


@pytest.mark.parametrize("origin", ["by hand", "fitted", "pickled"])
def test_a_tree_cannot_be_changed(origin, tree):
    if origin == "fitted":
        tree = ft.DecisionTreeRegressor().fit([[1], [2]], [1, 2]).tree_
    elif origin == "pickled":
        tree = pickle.loads(pickle.dumps(tree))
    for name in [*ARRAYS, "parent", "node_depth", "value"]:
        with pytest.raises(ValueError, match="read-only"):
            getattr(tree, name)[...] = 0
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(tree, name, None)


def test_an_array_cannot_be_deleted(tree):
    with pytest.raises(AttributeError, match="cannot be changed"):
        del tree.kind


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_tree_that_has_predicted_can_be_pickled(protocol):
    model = ft.DecisionTreeRegressor().fit([[1, 5], [2, 5], [3, 5]], np.eye(3))
    model.predict([[1, 5]])  # caches the compiled router, which cannot be pickled itself
    other = pickle.loads(pickle.dumps(model.tree_, protocol))
    assert_same_tree(model.tree_, other)
    assert (other.n_features, other.n_values) == (2, 3)


def test_unpickling_checks_the_arrays(tree):
    damaged = pickle.dumps(tree).replace(np.float64(2.5).tobytes(), np.float64(nan).tobytes())
    with pytest.raises(ValueError, match="need a bound"):
        pickle.loads(damaged)
