"""ID3, with and without grouping, against reference implementations."""

import itertools

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.tables import data_file
from reference import c45 as reference

PLAIN = [{}, {"n_bins": 2}, {"n_bins": 5, "max_depth": 2}, {"min_weight_fraction_leaf": 0.03}]
PLAIN += [{"n_bins": 3}]
GROUPED = [{}, {"max_groups": 2}, {"max_groups": 7, "good_gain": 1, "good_error": 0}]
GROUPED += [{"good_gain": 0.1, "min_weight_fraction_leaf": 0.1}, {"good_error": 0.3}]


def fit(X, y, w=None, **params):
    model = ft.ID3Classifier(**params).fit(X, y, w)
    ft.Tree(model.tree_.arrays, model.tree_.n_features, model.tree_.n_values)
    return model


def compare_with_reference(seed, grouping, params):
    X, frame, y, w, sizes, n_classes = reference.random_table(seed)
    model, labels = fit(frame, y, w, grouping=grouping, **params), y.to_numpy(int)
    learner = reference.Grouping if grouping else reference.ID3
    root = learner(reference.as_cases(X, labels, w), sizes, n_classes, **params).root
    classes = model.classes_.astype(int)
    reference.assert_matches(model.tree_, root, classes)

    # Shuffled columns bring values to nodes that never saw them.
    order = np.random.default_rng(seed).permuted(np.indices(X.shape)[0], axis=0)
    rows = reference.as_cases(np.take_along_axis(X, order, 0), labels)
    shuffled = {name: frame[name].array[order[:, i]] for i, name in enumerate(frame)}
    probabilities = [reference.predict_row(root, row[0], False)[classes] for row in rows]
    np.testing.assert_allclose(model.predict_proba(shuffled), probabilities, atol=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_random_tables_give_the_reference_tree(seed):
    compare_with_reference(seed, False, PLAIN[seed % 5])


@pytest.mark.parametrize("seed", [*range(20), 46, 58])  # the last two have values at midpoints
def test_random_tables_give_the_reference_grouped_tree(seed):
    compare_with_reference(seed, True, GROUPED[seed % 5])


@pytest.mark.parametrize(
    ("name", "n_nodes", "n_leaves"),  # of Weka's Id3, without its empty branches
    [
        ("car", 408, 296),
        ("contact-lenses", 15, 9),
        ("kr-vs-kp", 95, 49),
        ("splice", 3179, 3178),
        ("tic-tac-toe", 343, 218),
        ("weather.nominal", 8, 5),
    ],
)
def test_nominal_tables_give_trees_of_wekas_size(name, n_nodes, n_leaves):
    X = pd.read_parquet(data_file(f"uci/{name}.parquet"))
    y = X.pop("target")
    model = fit(X, y)
    assert (model.tree_.n_nodes, model.tree_.n_leaves, model.score(X, y)) == (n_nodes, n_leaves, 1)


@pytest.mark.parametrize("grouping", [False, True])
@pytest.mark.parametrize("sky", [None, "snow", "fog"])
def test_a_missing_or_unseen_value_gets_the_probabilities_of_its_node(sky, grouping):
    levels = ["sun", "fog", "rain"]
    X = {"sky": pd.Categorical(["sun"] * 6 + ["rain"] * 4 + [None] * 6, levels)}
    model = fit(X, ["play"] * 6 + ["stay"] * 10, grouping=grouping)
    assert sorted(model.tree_.weight) == [4, 6, 16]
    assert model.predict_proba({"sky": sky}).tolist() == [[6 / 16, 10 / 16]]
    assert (model.predict({"sky": sky}), model.apply({"sky": sky})) == (["stay"], [0])


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_ties_go_to_the_first_declared_class(order):
    model = fit({"x": [0, 0, 9, 9]}, pd.Series(pd.Categorical(list("aabb"), list(order))))
    assert model.predict({"x": [None, 5]}).tolist() == [order[0]] * 2  # the root; an empty interval


def intervals(x, w=None, **params):
    """Each value's interval, when every row has a class of its own."""
    model = fit({"x": x}, np.arange(len(x)), w, **params)
    return (model.apply({"x": x}) - 1).tolist()


@pytest.mark.parametrize("n_bins", [2, 3, 10, 49, 100, 256])
@pytest.mark.parametrize(
    ("dtype", "first", "step", "divisor"),
    [
        ("int16", 0, 9, 1),
        ("int64", -63, 9, 1),
        ("int64", 2**51, 1, 1),
        ("int64", 3, 2**43 + 1, 1),
        ("int64", -(2**63), 2**55 + 1, 1),
        ("uint64", 2**64 - 300, 1, 1),
        ("float64", -63, 9, 1),
        ("float64", -21, 22, 10),
        ("float64", -7, 1, 1000),
        ("float32", 0, 1, 10),
        ("float32", -21, 7, 100),
        ("datetime64[D]", 19000, 9, 1),
        ("datetime64[ns]", 17 * 10**17 + 1, 7, 1),
    ],
)
def test_a_value_on_an_edge_is_in_the_interval_below(dtype, first, step, divisor, n_bins):
    values = [first + step * i for i in range(n_bins + 1)]
    x = np.array(values if divisor == 1 else [value / divisor for value in values], dtype)
    assert intervals(x, n_bins=n_bins) == [0, *range(n_bins)]


@pytest.mark.parametrize("first", [0, 2**44, 2**51, 2**53, 2**63 - 10, -(2**51)])
def test_an_integer_just_past_an_edge_is_in_the_interval_above(first):
    assert intervals(first + np.arange(10)) == list(range(10))


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([-np.inf, 0, 1, 3, 4, np.inf], [0, 0, 0, 2, 3, 3]),
        ([-np.inf, np.inf], [0, 3]),
        ([-np.inf, 5], [0, 3]),
        ([5, np.inf], [0, 3]),
        ([-1.7e308, -1e300, 1e300, 1.7e308], [0, 1, 2, 3]),
        ([0, 5e307, 1e308, 1.7e308], [0, 1, 2, 3]),
        ([0, 5e-324], [0, 3]),
        ([False, True], [0, 1]),
    ],
)
def test_intervals_divide_the_finite_range(x, expected):
    assert intervals(x, n_bins=4) == expected


def test_a_row_of_zero_weight_does_not_widen_the_range():
    assert intervals([-99, 0, 2, 3, 4, 99], [0, 1, 1, 1, 1, 0], n_bins=4) == [0, 0, 1, 2, 3, 3]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("centre", [0, 0.1, 0.3, -0.7, 1, 2**-20, 1024, 1e15, 1e30])
def test_edges_never_fall_in_a_range_of_a_few_floats(centre, dtype):
    near = dtype(centre) + abs(np.spacing(dtype(centre))) * np.arange(-4, 5, dtype=dtype)
    for x, n_bins in itertools.product(itertools.combinations(near, 2), (3, 256)):
        edges = fit(np.array(x)[:, None], [0, 1], n_bins=n_bins).tree_.upper[1:-1]
        assert float(x[0]) <= edges[0] <= edges[-1] < float(x[1])
        assert (np.diff(edges) >= 0).all()


def test_a_declared_row_id_fools_plain_id3_only():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": pd.Categorical(range(600)), "x": rng.random(600)})
    y = (X["x"] > 0.5) ^ (rng.random(600) < 0.1)
    fooled, grouped = (fit(X[:300], y[:300], grouping=grouping) for grouping in (False, True))
    assert fooled.feature_importances_.tolist() == [1, 0]
    assert grouped.feature_importances_.tolist() == [0, 1]
    assert fooled.score(X[300:], y[300:]) < 0.6 < 0.85 < grouped.score(X[300:], y[300:])


@pytest.mark.parametrize("first", [[1, None], [0, 1]], ids=["presence", "threshold"])
@pytest.mark.parametrize(("good_error", "column"), [(0.05, 0), (0.049, 1)])
def test_grouping_stops_at_an_error_that_is_good_enough(first, good_error, column):
    y = np.repeat([0, 1, 0], [45, 50, 5])  # two groups leave 5 wrong, and three leave none
    X = {"two": [first[0]] * 45 + [first[1]] * 55, "three": np.repeat([0, 1, 2], [45, 50, 5])}
    assert fit(X, y, grouping=True, good_gain=1, good_error=good_error).tree_.feature[0] == column


@pytest.mark.parametrize("grouping", [False, True])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("n_bins", value) for value in (1, 257, 2.0, None)),
        *(("max_groups", value) for value in (1, 17)),
        ("grouping", "yes"),
        ("good_gain", 1.1),
        ("good_error", -0.1),
        ("good_error", np.nan),
        ("max_depth", 0),
        ("min_weight_fraction_leaf", 0.6),
    ],
)
def test_a_bad_parameter_is_named_even_if_it_is_not_used(name, value, grouping):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        fit([[0], [1]], [0, 1], **{"grouping": grouping, name: value})
