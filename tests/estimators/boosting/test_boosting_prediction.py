"""Every way of summing boosted trees gives the same bits, and a model file keeps them."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from fasttree._core.boosting.softmax import probabilities
from fasttree._core.predict.batch_predict import predict_values
from fasttree._core.predict.engine_binned import predict_in_blocks
from fasttree._files.archive import write_model
from fasttree._model.tree_model import TreeModel


def awkward_table(n_rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "number": rng.normal(size=n_rows),
            "halves": rng.integers(0, 9 + 9 * seed, n_rows) / (1 + seed),  # later, at thresholds
            "extremes": rng.choice([-np.inf, -1e300, 0, 5e-324, 1e300, np.inf], n_rows),
            "huge": pd.array(2**62 + rng.integers(0, 9, n_rows), "Int64"),
            "few": rng.integers(0, 4 + seed, n_rows),  # later, unseen
            "some": rng.integers(0, 200 + 9 * seed, n_rows),
            "many": rng.integers(0, 400, n_rows),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1).astype({"huge": "Int64"})


def fitted(n_classes, **params):
    table = awkward_table(3000, 0)
    y = np.random.default_rng(9).integers(0, n_classes or 99, len(table))
    cls = ft.GradientBoostingClassifier if n_classes else ft.GradientBoostingRegressor
    params = {"n_estimators": 20, "min_samples_leaf": 2, "random_state": 0, **params}
    return cls(categorical_features=["few", "some", "many"], **params).fit(table, y)


@pytest.fixture
def each_level():
    yield (cpu_dispatch.use(level) for level in cpu_dispatch.LEVELS)
    cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


@pytest.mark.parametrize("n_classes", [0, 2, 9])
@pytest.mark.parametrize("max_leaf_nodes", [2, 31, 65, 256, 257])
def test_every_engine_gives_the_same_bits(n_classes, max_leaf_nodes, each_level, without_fast_path):
    model, fresh = fitted(n_classes, max_leaf_nodes=max_leaf_nodes), awkward_table(700, 1)
    matrix = model._read(fresh)
    with without_fast_path("packed_engine"):
        expected = predict_values(model._model.compiled, matrix, 1)
    assert (model._model.binned is None) == (max_leaf_nodes > 256)
    for _ in each_level:
        assert_array_equal(model._model.raw_scores(matrix, None), expected)
        assert_array_equal(ft.backend.Predictor.of(model).predict(fresh), expected)
        assert_array_equal(model._model.raw_scores(matrix.slice_rows(0, 5), None), expected[:5])
        if max_leaf_nodes <= 256:
            assert_array_equal(model._model.bitvectors.predict_values(matrix), expected)
    for i, row in enumerate(fresh.astype(object).to_dict("records")[:20]):
        assert_array_equal(model._model.raw_scores(model._read(row), None), expected[[i]])


def test_the_binned_engine_takes_more_thresholds_than_a_byte_holds(each_level):
    """As in an imported model, whose trees need not share their bins."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4)) * (rng.random((2000, 4)) < 0.7)
    X[:, 1], X[:, 2], X[::9, 3] = 0, X[:, 2].round(), np.nan
    table, estimator = ft.backend.Table(X), ft.DecisionTreeRegressor(max_leaf_nodes=100)
    trees = [table.grow(estimator, rng.normal(size=len(X))) for _ in range(30)]
    thresholds = np.concatenate([tree.threshold[tree.feature == 0] for tree in trees])
    assert len(np.unique(thresholds)) > 2 * 254
    X[::2, 0] = np.resize(thresholds, 1000)
    model = TreeModel(table._schema, trees, aggregation="sum")
    expected = predict_values(model.compiled, model.read(X, ""), 1)
    for _ in each_level:
        for rows in X, scipy.sparse.csr_array(X):
            assert_array_equal(predict_in_blocks(model.binned, model.read(rows, ""), 2), expected)
        assert_array_equal(model.bitvectors.predict_values(model.read(X, "")), expected)


def test_few_rows_get_the_same_bits_without_the_bitvector_engine(without_fast_path):
    model, fresh = fitted(2)._model, awkward_table(9, 1)
    expected = model.raw_scores(model.read(fresh, ""), None)
    with without_fast_path("bitvector_engine"):
        other = dataclasses.replace(model)
        assert_array_equal(other.raw_scores(model.read(fresh, ""), None), expected)
    assert model.bitvectors is not None
    assert other.bitvectors is None


def test_masks_for_too_many_categories_are_not_kept():
    rng = np.random.default_rng(0)
    X = rng.integers(200, size=(2000, 60))
    table = ft.backend.Table(X, categorical_features=list(range(60)))
    estimator = ft.DecisionTreeRegressor(max_depth=2)
    trees = [table.grow(estimator, rng.normal(size=200)[column]) for column in X.T] * 100
    model = TreeModel(table._schema, trees, aggregation="sum")
    assert model.binned is not None
    assert model.bitvectors is None
    few, many = (model.raw_scores(model.read(rows, ""), None) for rows in (X[:3], X))
    assert_array_equal(few, many[:3])


@pytest.mark.parametrize(
    ("n_classes", "max_leaf_nodes"), [(3, 5), (8, 5), (9, 256), (21, 5), (9, 257)]
)
def test_every_engine_adds_vector_leaves_in_order(n_classes, max_leaf_nodes, each_level):
    model = fitted(n_classes, max_leaf_nodes=max_leaf_nodes, multi_strategy="vector")
    fresh = awkward_table(700, 1)
    matrix, leaves = model._read(fresh), model.apply(fresh).T
    expected = sum(tree.value[each] for tree, each in zip(model.trees_, leaves, strict=True))
    assert (model._model.binned is None) == (max_leaf_nodes > 256)
    for _ in each_level:
        assert_array_equal(predict_values(model._model.compiled, matrix, 2), expected)
        assert_array_equal(ft.backend.Predictor.of(model).predict(fresh), expected)
        for n in 1, 5, 20, 700:
            assert_array_equal(model._model.raw_scores(matrix.slice_rows(0, n), None), expected[:n])


@pytest.mark.parametrize(
    "params",
    [
        {"n_classes": 2, "subsample": 0.7, "max_thresholds": 8},
        {"n_classes": 5},
        {"n_classes": 11, "multi_strategy": "vector", "subsample": 0.7},
        {"n_classes": 0, "loss": "tweedie", "l1_regularization": 0.1},
        {"n_classes": 0, "loss": "huber", "monotonic_cst": {"number": 1}},
    ],
    ids=str,
)
def test_every_cpu_and_number_of_threads_grows_the_same_trees(params, each_level):
    def bits(n_jobs):
        model = fitted(**params, n_jobs=n_jobs)
        return tuple(a.tobytes() for a in (model.train_loss_, *model._model.trees.arrays.values()))

    assert len({bits(n_jobs) for _ in each_level for n_jobs in (1, 3)}) == 1


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def with_derived(**changes):
    def damage(contents):
        derived = contents.schema.derived
        arrays = {name: change(getattr(derived, name)) for name, change in changes.items()}
        derived = dataclasses.replace(derived, **arrays)
        contents.schema = dataclasses.replace(contents.schema, derived=derived)

    return damage


def with_trees(name, index, value):
    def damage(contents):
        arrays = contents.trees.arrays
        arrays = {**arrays, name: changed(arrays[name], index, value)}
        contents.trees = dataclasses.replace(contents.trees, arrays=arrays)

    return damage


DAMAGE = {
    "a source out of range": with_derived(sources=lambda a: changed(a, (0, 0), 7)),
    "a source of numbers": with_derived(sources=lambda a: changed(a, (0, 0), 0)),
    "no first source": with_derived(sources=lambda a: changed(a, (0, 0), -1)),
    "starts past the keys": with_derived(starts=lambda a: a + 1),
    "a key past the categories": with_derived(keys=lambda a: changed(a, 1, 10_000)),
    "a key of a column too many": with_derived(keys=lambda a: changed(a, 1, 1 << 31)),
    "a negative key": with_derived(keys=lambda a: changed(a, 1, -5)),
    "too few values": with_derived(values=lambda a: a[1:]),
    "values of another type": with_derived(values=lambda a: a.astype(float)),
    "fewer derived columns": with_derived(values=lambda a: a[:, :1]),
    "a child in the next tree": with_trees("first_child", 0, 61),
    "a fractional row": with_trees("missing_child", 0, -1),
    "a second output": with_trees("value_index", 5, 1),
    "rounds past the trees": lambda c: c.arrays.update(_round_ends=c.arrays["_round_ends"] + 1),
    "too few gains": lambda c: c.arrays.update(_gains=np.ones(2)),
    "no history": lambda c: c.arrays.pop("train_loss_"),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_an_invalid_file_is_refused(damage, tmp_path, monkeypatch):
    # Finding what a model does not use needs a valid model, so all of it is written.
    monkeypatch.setattr("fasttree._files.contents._without_unused", lambda c: c.schema)
    contents = fitted(2)._to_contents()
    damage(contents)
    write_model(tmp_path / "model", contents)
    with pytest.raises(ft.ModelFileError):
        ft.load(tmp_path / "model")


@pytest.mark.parametrize("width", [1, 3, 5000])
def test_probabilities_are_right_to_the_last_digits(width, each_level):
    scores = np.random.default_rng(0).uniform(-300, 300, (9000 // width + 2, width))
    scores[::2] /= 100
    expected = scipy.special.softmax(np.c_[0 * scores, scores] if width == 1 else scores, axis=1)
    found = [probabilities(scores.copy(), n_threads) for _ in each_level for n_threads in (1, 3)]
    assert_allclose(found[0], expected, rtol=1e-14)
    assert len({result.tobytes() for result in found}) == 1
