"""What CART promises: scikit-learn's trees, fair category splits, constraints and routing."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.tables import (
    as_frame,
    assert_same_tree,
    data_file,
    mixed_numbers,
    targets_for,
    tree_for,
)
from reference import cart as reference
from reference.cart import CLASS_CRITERIA, VALUE_CRITERIA

SHARED_CRITERIA = ["gini", "entropy", *VALUE_CRITERIA]
RULES = [
    {"max_depth": 3},
    {"min_samples_split": 120},
    {"min_samples_split": 0.25},
    {"min_samples_leaf": 30},
    {"min_samples_leaf": 0.07},
    {"min_weight_fraction_leaf": 0.06},
    {"max_leaf_nodes": 11},
    {"max_leaf_nodes": 7, "max_depth": 3},
    {"min_impurity_decrease": 0.008},
]


def tie_free(criterion, width):
    """Continuous columns that float32 holds exactly, and continuous weights."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)).astype(np.float32)
    y = targets_for("gini" if criterion in CLASS_CRITERIA else "squared_error", rng, X / 2, width)
    return X, np.exp(y) if criterion == "poisson" else y, rng.uniform(0.5, 2, len(X))


def both_fitted(criterion, X, y, weights, **params):
    ours = tree_for(criterion, **params)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=criterion, random_state=0)
    return ours.fit(X, y, weights), theirs.set_params(**params).fit(X, y, weights)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def rows_by_node(paths):
    """The two libraries number their nodes differently; the rows in them can be compared."""
    return sorted(np.flatnonzero(node).tolist() for node in paths.toarray().T)


def assert_agree(ours, theirs, X):
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    assert ours.get_n_leaves() > 2
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert rows_by_node(ours.decision_path(X)) == rows_by_node(theirs.decision_path(X))
    assert_array_equal(pd.factorize(ours.apply(X))[0], pd.factorize(theirs.apply(X))[0])


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("criterion", SHARED_CRITERIA)
def test_stopping_rules_give_scikit_learns_tree(criterion, rule):
    X, y, weights = tie_free(criterion, 3 if criterion in CLASS_CRITERIA else 1)
    assert_agree(*both_fitted(criterion, X, y, weights, **rule), X)


@pytest.mark.parametrize("criterion", [*SHARED_CRITERIA, "log_loss"])
def test_unweighted_rows_give_scikit_learns_tree(criterion):
    classifies = criterion not in VALUE_CRITERIA
    X, y, _ = tie_free("gini" if classifies else criterion, 2 if classifies else 1)
    name = "DecisionTreeClassifier" if classifies else "DecisionTreeRegressor"
    models = (getattr(lib, name)(criterion=criterion, max_depth=2) for lib in (ft, sklearn.tree))
    assert_agree(*(model.fit(X, y) for model in models), X)


@pytest.mark.parametrize("rule", [{"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.008}], ids=str)
@pytest.mark.parametrize("criterion", VALUE_CRITERIA)
def test_several_outputs_give_scikit_learns_tree(criterion, rule):
    X, y, weights = tie_free(criterion, 3)
    assert_agree(*both_fitted(criterion, X, y, weights, **rule), X)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.5, 2: 0.4}], ids=str)
def test_class_weights_give_scikit_learns_tree(class_weight):
    X, y, weights = tie_free("gini", 3)
    rules = {"class_weight": class_weight, "min_weight_fraction_leaf": 0.05, "max_leaf_nodes": 10}
    assert_agree(*both_fitted("gini", X, y, weights, **rules), X)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_missing_values_give_scikit_learns_tree(criterion):
    X, y, weights = tie_free(criterion, 2)
    X[np.random.default_rng(1).random(X.shape) < 0.15] = np.nan
    assert_agree(*both_fitted(criterion, X, y, weights, max_leaf_nodes=12), X)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_chain_two_thousand_deep_can_be_used_printed_and_saved(criterion, tmp_path):
    X, y = np.arange(2001)[:, None], np.arange(2001) % 2
    model = tree_for(criterion).fit(X, y)
    assert model.get_depth() == 2000
    assert_array_equal(model.predict(X), y)
    assert model.decision_path(X).sum(axis=1).max() == 2001
    assert "x[0] > 1999:" in model.to_text()
    model.save(tmp_path / "chain")
    for twin in (pickle.loads(pickle.dumps(model)), ft.load(tmp_path / "chain")):
        assert_same_tree(twin.tree_, model.tree_)


@pytest.mark.parametrize(
    ("max_features", "count"), [(None, 40), ("sqrt", 6), ("log2", 5), (0.26, 10), (1e-9, 1), (3, 3)]
)
def test_max_features_is_a_count_a_fraction_or_a_rule(max_features, count):
    model = tree_for("gini", max_features=max_features).fit(np.eye(40), np.arange(40) % 2)
    assert model.max_features_ == count


@pytest.mark.parametrize("max_features", [1, 2, 4])
def test_a_split_is_the_best_of_a_uniform_draw(max_features):
    rng = np.random.default_rng(2)
    y = np.arange(100) % 2
    X = np.column_stack([rng.normal(size=(100, 4)), y])
    stump = tree_for("gini", max_depth=1, max_features=max_features)
    roots = [stump.set_params(random_state=seed).fit(X, y).tree_.feature[0] for seed in range(500)]
    assert roots.count(4) / 500 == pytest.approx(max_features / 5, abs=0.07)


def test_a_draw_of_constant_columns_does_not_end_growth():
    X, y = np.pad(np.arange(40)[:, None], [(0, 0), (9, 9)]), np.arange(40) % 2
    assert tree_for("gini", max_features=1, random_state=0).fit(X, y).score(X, y) == 1


def test_constant_columns_do_not_favour_their_neighbour_in_the_draw():
    X = np.pad(np.random.default_rng(2).normal(size=(100, 5)), [(0, 0), (15, 0)])
    y = np.arange(100) % 2
    stump = tree_for("gini", max_depth=1, max_features=1)
    roots = [stump.set_params(random_state=seed).fit(X, y).tree_.feature[0] for seed in range(500)]
    assert_allclose(np.bincount(roots)[15:] / 500, 0.2, atol=0.07)


@pytest.mark.parametrize("seeded", [int, np.random.RandomState])
def test_the_seed_decides_the_draw(seeded):
    X, y, _ = tie_free("gini", 2)
    first, again, other = (
        tree_for("gini", max_features=1, random_state=seeded(seed)).fit(X, y).tree_
        for seed in (0, 0, 1)
    )
    assert_same_tree(first, again)
    assert not np.array_equal(first.feature, other.feature)


@pytest.mark.parametrize("params", [{}, {"max_leaf_nodes": 25}, {"max_features": 2}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", CLASS_CRITERIA + VALUE_CRITERIA)
def test_constrained_predictions_are_monotonic(criterion, weighted, params):
    rng = np.random.default_rng(3)
    X, others = mixed_numbers(rng, 500), mixed_numbers(rng, 150)
    y = targets_for(criterion, rng, X, 2 if criterion in CLASS_CRITERIA else 1)
    weights = rng.lognormal(size=len(X)) if weighted else None
    constraints = {"x0": 1, "x1": -1, "x2": -1, "x4": 1}  # all but the first have missing values
    grid = np.r_[-np.inf, np.linspace(-3, 3, 40), np.inf]

    def steps(monotonic_cst):
        model = tree_for(criterion, monotonic_cst=monotonic_cst, random_state=0, **params)
        model.fit(as_frame(X), y, weights)
        rows = as_frame(others.repeat(len(grid), axis=0))
        for name, sign in constraints.items():
            curves = outputs(model, rows.assign(**{name: np.tile(grid, len(others))}))
            yield sign * np.diff(curves.reshape(len(others), len(grid), -1)[..., -1])

    free, constrained = (np.array(list(steps(cst))) for cst in (None, constraints))
    assert free.min() < 0
    assert constrained.min() == 0 < constrained.max()


@pytest.mark.parametrize("criterion", CLASS_CRITERIA + VALUE_CRITERIA)
def test_constraints_of_zero_change_nothing(criterion):
    rng = np.random.default_rng(4)
    X = mixed_numbers(rng, 300)
    y = targets_for(criterion, rng, X, 3)
    free = tree_for(criterion).fit(X, y).tree_
    assert_same_tree(tree_for(criterion, monotonic_cst=[0] * 7).fit(X, y).tree_, free)


@pytest.mark.parametrize("criterion", SHARED_CRITERIA)
def test_constraints_give_scikit_learns_tree(criterion):
    X, y, weights = tie_free(criterion, 2 if criterion in CLASS_CRITERIA else 1)
    rules = {"monotonic_cst": [1, -1, 0, 1], "min_samples_leaf": 30, "max_depth": 4}
    assert_agree(*both_fitted(criterion, X, y, weights, **rules), X)


BAD_PARAMETERS = {
    "criterion": ["mse", None],
    "max_depth": [0, 2.5, True],
    "min_samples_split": [1, 1.5, "2"],
    "min_samples_leaf": [0, 0.0, None],
    "min_weight_fraction_leaf": [-0.1, 0.6],
    "max_features": [0, 1.5, "auto"],
    "random_state": [-1, 0.5],
    "max_leaf_nodes": [1, 3.0],
    "min_impurity_decrease": [-1, np.nan],
    "monotonic_cst": [[1], [2, 0], {"absent": 1}, {"colour": 1}, "up"],
    "categorical_features": ["size", ["absent"], [2], [True]],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, v) for name, values in BAD_PARAMETERS.items() for v in values]
)
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_bad_parameter_is_refused_by_name(criterion, name, value):
    model = tree_for(criterion).set_params(**{name: value})
    with pytest.raises(ValueError, match=name):
        model.fit({"size": [1, 2], "colour": ["red", "blue"]}, [0, 1])


@pytest.mark.parametrize(
    ("criterion", "params", "y", "cause"),
    [
        ("gini", {"monotonic_cst": [1]}, [0, 1, 2], "over two classes"),
        ("squared_error", {"monotonic_cst": [1]}, np.eye(3), "several outputs"),
        ("gini", {"class_weight": "even"}, [0, 1, 1], "class_weight must be"),
        ("gini", {"class_weight": {0: -1}}, [0, 1, 1], "class_weight of 0"),
        ("gini", {"class_weight": {"0": 2}}, [0, 1, 1], "not one of the classes"),
        ("poisson", {}, [1, -1, 2], "negative at row 1"),
        ("poisson", {}, [0, 0, 0], "all zero"),
    ],
)
def test_parameters_that_do_not_suit_the_target_are_refused(criterion, params, y, cause):
    with pytest.raises(ValueError, match=cause):
        tree_for(criterion, **params).fit([[1], [2], [3]], y)


TASKS = {  # criterion, classes or outputs, weighted
    "two classes": ("gini", 2, False),
    "five classes": ("gini", 5, False),
    "entropy": ("entropy", 5, False),
    "regression": ("squared_error", 1, False),
    "weighted classes": ("gini", 2, True),
    "weighted regression": ("squared_error", 1, True),
}


def thousand_categories(criterion, width, weighted, effect, seed=5):
    """10,000 rows to fit and 10,000 held out, whose last column has the given effect."""
    rng = np.random.default_rng(seed)
    X, codes = rng.normal(size=(20_000, 5)), rng.integers(0, 1000, 20_000)
    signal = X @ rng.normal(size=(5, width)) / 2 + effect * rng.normal(size=(1000, width))[codes]
    y = signal + rng.normal(size=signal.shape)
    y = y.argmax(axis=1) if criterion in CLASS_CRITERIA else y[:, 0]
    table = pd.DataFrame(X).add_prefix("x").assign(many=pd.Categorical(codes))
    weights = rng.lognormal(size=10_000) if weighted else None
    return (table[:10_000], y[:10_000], weights), (table[10_000:], y[10_000:])


def importance_and_scores(model, train, test):
    """The last column's importance, and the held-out score with it and without it."""
    without = model.fit(train[0].drop(columns="many"), *train[1:]).score(*test)
    return model.fit(*train).feature_importances_[-1], model.score(*test), without


@pytest.mark.parametrize("rule", [{}, {"min_samples_leaf": 20}], ids=str)
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_thousand_categories_of_noise_do_not_win_splits(task, rule):
    model = tree_for(task[0], **rule)
    importance, score, without = importance_and_scores(model, *thousand_categories(*task, effect=0))
    assert importance < 0.005
    assert score > without - 0.01


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_real_effect_of_a_thousand_categories_is_found(task):
    model = tree_for(task[0], min_samples_leaf=20)
    importance, score, without = importance_and_scores(model, *thousand_categories(*task, effect=2))
    assert importance > 0.5
    assert score > without + 0.15


def leaves_by_reference(tree, X):
    leaves = np.empty(len(X), np.intp)
    for node, rows in reference.rows_of_nodes(tree, X).items():  # parents come first
        leaves[rows] = node
    return leaves


def assert_routed_by_reference(model, table, X):
    leaves = leaves_by_reference(model.tree_, X)
    assert_array_equal(model.apply(table), leaves)
    values = model.tree_.value[leaves]
    assert_array_equal(outputs(model, table).reshape(values.shape), values)
    if hasattr(model, "classes_"):
        assert_array_equal(model.predict(table), model.classes_[values.argmax(axis=1)])


def unaligned(X):
    packed = np.zeros(len(X), [("pad", "u1"), ("values", X.dtype, X.shape[1])])
    packed["values"] = X
    return packed["values"]


LAYOUTS = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: X.repeat(2, axis=0).repeat(3, axis=1)[::2, ::3],
    "unaligned": unaligned,
    "frame": pd.DataFrame,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
}
DTYPES = ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
N_PREDICTED = 5003  # several blocks and threads, with a ragged end


@pytest.fixture(scope="module", params=[("gini", 3), ("squared_error", 1), ("poisson", 2)], ids=str)
def numeric_tree(request):
    criterion, width = request.param
    rng = np.random.default_rng(6)
    X = mixed_numbers(rng, 1500)
    # Even integers put thresholds on odd ones, so that rows will land exactly on them.
    X = np.where([1, 1, 0, 1, 1, 1, 1], 2 * (3 * X).round(), X)
    return tree_for(criterion, n_jobs=2).fit(X, targets_for(criterion, rng, X, width))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout_is_routed_alike(numeric_tree, dtype):
    X = (6 * mixed_numbers(np.random.default_rng(7), N_PREDICTED)).round()
    if dtype[0] != "f":
        X = np.nan_to_num(abs(X) if dtype[0] == "u" else X)
    X = X.astype(dtype)
    leaves = leaves_by_reference(numeric_tree.tree_, X.astype(float))
    wrong = [
        name for name, form in LAYOUTS.items() if (numeric_tree.apply(form(X)) != leaves).any()
    ]
    assert wrong == []


@pytest.mark.parametrize("n_rows", [1, 2, 7, 255, 256, 257, 1025, N_PREDICTED])
def test_any_number_of_rows_gets_its_leaves_values(numeric_tree, n_rows):
    X = 6 * mixed_numbers(np.random.default_rng(8), n_rows)
    assert_routed_by_reference(numeric_tree, X, X)


@pytest.mark.parametrize("dtype", ["f2", ">f8", ">i4", "g", object])
def test_dtypes_that_need_converting_are_routed_alike(numeric_tree, dtype):
    X = np.nan_to_num(6 * mixed_numbers(np.random.default_rng(9), 500)).round()
    assert_routed_by_reference(numeric_tree, X.astype(dtype), X)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_on_and_beside_a_threshold_go_as_the_rule_says(dtype):
    rng = np.random.default_rng(10)
    model = tree_for("squared_error").fit(rng.normal(size=(500, 1)), rng.normal(size=500))
    on = model.tree_.threshold[model.tree_.kind == ft.Tree.THRESHOLD].astype(dtype)
    X = np.concatenate([on, np.nextafter(on, -9), np.nextafter(on, 9)])[:, None]
    assert_routed_by_reference(model, X, X.astype(float))


@pytest.mark.parametrize("n_categories", [5, 63, 64, 65, 300])
@pytest.mark.parametrize(("criterion", "width"), [("gini", 3), ("squared_error", 1)])
def test_mixed_frames_with_missing_values_and_categories_are_routed_alike(
    criterion, width, n_categories
):
    rng = np.random.default_rng(11)
    X, new_rows = (mixed_numbers(rng, N_PREDICTED, n_categories) for _ in range(2))
    y = targets_for(criterion, rng, X, width)
    y[X[:, 5] >= n_categories - 2] = 9  # so that a set names the highest categories
    model = tree_for(criterion).fit(as_frame(X, n_categories), y)
    assert model.tree_.categories.max() >= min(n_categories - 1, 64)
    new_rows[:, 0] = new_rows[:, 0].astype("f4")
    new_rows[::11, 5], new_rows[::13, 5] = (
        np.nan,
        n_categories,
    )  # unseen in fitting: missing, and new
    dtypes = {"x0": "f4", "x1": "Int8", "x2": "Float64", "x3": "i2", "x4": "double[pyarrow]"}
    assert_routed_by_reference(model, as_frame(new_rows, n_categories + 1).astype(dtypes), new_rows)


def test_titanic_fits_as_it_is_distributed():
    table = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = table.pop("Survived")
    with pytest.warns(ft.IgnoredColumnsWarning) as warned:
        model = ft.DecisionTreeClassifier(max_depth=3).fit(table[:600], y[:600])
    assert len(warned) == 1
    assert model.ignored_features_ == ["Name", "Ticket"]  # Cabin's missingness is informative
    assert model.feature_names_in_[model.tree_.feature[0]] == "Sex"
    assert model.score(table[600:], y[600:]) > 0.78  # 0.63 for always guessing death


def test_flight_delays_are_predicted_from_the_raw_table():
    table = pd.read_parquet(data_file("tables/flights_delay.parquet"))
    y = table.pop("target")
    held = np.random.default_rng(12).random(len(y)) < 0.2
    model = ft.DecisionTreeClassifier(min_samples_leaf=100).fit(table[~held], y[~held])
    assert model.ignored_features_ == []
    assert model.score(table[held], y[held]) > 0.78  # 0.76 for always guessing on time
