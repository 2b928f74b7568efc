"""An ordered categorical is split as its codes would be, and stored as sets of categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from helpers import engines
from helpers.partitioned import InProcessFrame, split_unevenly

LEVELS = ["tiny", "small", "medium", "no row", "large", "huge", "vast", "endless"]
FEW = {"n_estimators": 5, "random_state": 0}
REGRESSORS = [
    ft.DecisionTreeRegressor(),
    ft.DecisionTreeRegressor(ccp_alpha="cv"),
    ft.RandomForestRegressor(**FEW),
    ft.ExtraTreesRegressor(**FEW),
    ft.BaggingRegressor(max_features=0.7, **FEW),
    ft.AdaBoostRegressor(**FEW),
    ft.GradientBoostingRegressor(min_samples_leaf=5, target_statistics=False, **FEW),
]
CLASSIFIERS = [
    ft.DecisionTreeClassifier(max_depth=6),
    ft.AdaBoostClassifier(ft.DecisionTreeClassifier(max_depth=2), **FEW),
    ft.GradientBoostingClassifier(min_samples_leaf=5, target_statistics=False, **FEW),
]


def tables(n_rows=400, seed=0, missing=0.1):
    """With the ordered column, with its codes, and a target that does not follow the order."""
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random(n_rows) < missing, -1, rng.choice([0, 1, 2, 4, 5, 6], n_rows))
    frame = pd.DataFrame(
        {
            "empty": None,
            "size": pd.Categorical.from_codes(codes, LEVELS, ordered=True),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "x": rng.integers(0, 30, n_rows) / 1.0,
        }
    )
    y = np.sin(2.0 * codes) + (frame["colour"] == "red") + frame["x"] / 30 + rng.normal(size=n_rows)
    return frame, frame.assign(size=np.where(codes < 0, np.nan, codes)), y.to_numpy()


def later_tables():
    """Text with every level, an unseen one and missing values; and its codes."""
    frame = tables(200, seed=1)[0].assign(size=[*LEVELS, "unseen", None] * 20)
    return frame, frame.assign(size=[*range(len(LEVELS)), np.nan, np.nan] * 20)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("model", REGRESSORS + CLASSIFIERS, ids=repr)
def test_the_model_is_that_of_the_codes(model, missing, tmp_path):
    frame, coded, y = tables(missing=missing)
    y = np.digitize(y, [0, 1.5]) if hasattr(model, "predict_proba") else y
    clone(model).fit(frame, y).save(tmp_path / "model")  # loading checks the trees
    own, expected = ft.load(tmp_path / "model"), clone(model).fit(coded, y)
    later, later_coded = later_tables()
    assert_allclose(outputs(own, later), outputs(expected, later_coded), atol=1e-12)
    assert_allclose(own.feature_importances_, expected.feature_importances_, atol=1e-12)
    if not isinstance(model, ft.AdaBoostRegressor):
        assert_allclose(own.shap_values(later), expected.shap_values(later_coded), atol=1e-9)


def test_validation_rows_are_ranked_too():
    (frame, coded, y), (later, later_coded) = tables(), later_tables()
    model = REGRESSORS[-1]
    own = clone(model).fit(frame, y, X_val=later, y_val=y[:200])
    expected = clone(model).fit(coded, y, X_val=later_coded, y_val=y[:200])
    assert_array_equal(own.validation_loss_, expected.validation_loss_)


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeRegressor(),
        ft.RandomForestRegressor(**FEW),
        ft.GradientBoostingRegressor(target_statistics=True, **FEW),
    ],
    ids=repr,
)
@pytest.mark.parametrize("sign", [1, -1])
def test_an_ordered_column_takes_a_monotonic_constraint(model, sign):
    frame, _, y = tables()
    model = clone(model).set_params(monotonic_cst={"size": sign}).fit(frame, sign * -y)
    steps = np.diff([model.predict(frame.assign(size=level)) for level in LEVELS], axis=0) * sign
    assert steps.min() >= -1e-12
    assert steps.max() > 0


def test_an_unordered_column_cannot_be_constrained():
    frame, _, y = tables()
    with pytest.raises(ValueError, match="Give it an ordered categorical dtype"):
        ft.DecisionTreeRegressor(monotonic_cst={"colour": 1}).fit(frame, y)


def ordered_chunk(values, levels):
    return pa.array(pd.Categorical(values, levels, ordered=True))


@pytest.mark.parametrize(
    ("column", "is_ordered"),
    [
        (pl.Series(list("lhm"), dtype=pl.Enum(list("lmh"))), True),
        (pl.Series(list("lhm"), dtype=pl.Categorical), False),
        (ordered_chunk(list("lhm"), list("lmh")), True),
        (pa.array(list("lhm")).dictionary_encode(), False),
        ([("lh", "lh"), ("m", "lmh")], True),
        ([("lh", "hl"), ("m", "lmh")], False),
        ([("lh", "lh"), ("m", "m")], False),
    ],
)
def test_each_library_declares_an_order(column, is_ordered):
    if isinstance(column, list):
        column = pa.chunked_array([ordered_chunk(*map(list, chunk)) for chunk in column])
    stump = ft.DecisionTreeRegressor(max_depth=1).fit({"c": column}, [0, 2, 10])
    assert stump.predict({"c": list("lmh")}).tolist() == ([0, 6, 6] if is_ordered else [1, 10, 1])


@pytest.mark.parametrize("model", [ft.C45Classifier(), ft.ID3Classifier()], ids=repr)
def test_multiway_trees_keep_a_branch_for_each_category(model):
    frame, _, y = tables()
    unordered = frame.assign(size=frame["size"].cat.as_unordered())
    assert clone(model).fit(frame, y > 1).to_text() == model.fit(unordered, y > 1).to_text()


@pytest.mark.parametrize("engine", ["sqlite", "onnx"])
@pytest.mark.parametrize("model", [ft.DecisionTreeRegressor(max_depth=5), REGRESSORS[-1]], ids=repr)
def test_exports_agree(engine, model):
    frame, _, y = tables()
    later = {
        name: engines.Typed(
            "double" if name == "x" else "text", column.to_numpy(object, na_value=None)
        )
        for name, column in later_tables()[0].drop(columns="empty").items()
    }
    with engines.start(engine) as running:
        engines.assert_agrees(running, clone(model).fit(frame, y), later)


def test_the_backend_grows_the_same_trees():
    frame, coded, y = tables()

    def predictions(X):
        table = ft.backend.Table(X)
        table.grow(ft.C45Classifier(), y > 1)  # which encodes the table its own way
        trees = [table.grow(ft.DecisionTreeRegressor(max_depth=4), y), table.grow_from_gradients(y)]
        return ft.backend.Predictor(trees, table).predict(table)

    assert_array_equal(predictions(frame), predictions(coded))


@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeRegressor(max_depth=5),
        ft.GradientBoostingRegressor(n_estimators=5, max_depth=3, random_state=0),
    ],
    ids=repr,
)
def test_a_distributed_fit_keeps_the_order(model):
    (frame, coded, y), (later, later_coded) = tables(), later_tables()
    own = InProcessFrame(split_unevenly(frame.assign(y=y))).fit(clone(model))
    expected = InProcessFrame(split_unevenly(coded.assign(y=y))).fit(clone(model))
    assert_allclose(own.predict(later), expected.predict(later_coded), atol=1e-9)


def test_a_split_lists_only_the_categories_that_reach_it():
    n = 2048
    tree = ft.DecisionTreeRegressor().fit({"c": pd.Categorical(range(n), ordered=True)}, range(n))
    assert tree.get_n_leaves() == n
    assert len(tree.tree_.categories) == n // 2 * tree.get_depth()
