"""C4.5 and ID3 grow the same tree whatever the form of the input and the path through the core."""

import numpy as np
import pytest
import scipy.sparse

import fasttree as ft
from fasttree._estimators.tree import builder
from helpers.tables import SHAPE, assert_same_tree, encoding_as
from reference.c45 import random_table

ON_ALL_ROWS = [
    ft.ID3Classifier(),
    ft.ID3Classifier(grouping=True),
    ft.C45Classifier(),
    ft.C45Classifier(pruning=None),
    ft.C45Classifier(subtree_raising=False),
    ft.C45Classifier(threshold_criterion="gain_ratio"),
]
MODELS = [*ON_ALL_ROWS, ft.C45Classifier(pruning="reduced_error")]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_every_path_grows_the_same_tree(monkeypatch, without_fast_path, seed, model):
    _, frame, y, w, *_ = random_table(seed, 900)
    expected = model.fit(frame, y, w).tree_
    for layout in "presorted", "byte_codes":
        monkeypatch.setattr(builder, "encode", encoding_as(layout))
        assert_same_tree(model.fit(frame, y, w).tree_, expected)
        for name in "exact_histogram", "multiway_binary_partition":
            with without_fast_path(name):
                assert_same_tree(model.fit(frame, y, w).tree_, expected)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_sparse_input_grows_the_dense_tree(seed, model):
    X, _, y, w, *_ = random_table(seed, 500)
    expected, probabilities = model.fit(X, y, w).tree_, model.predict_proba(X)
    assert_same_tree(model.fit(scipy.sparse.csr_array(X), y, w).tree_, expected)
    assert (model.predict_proba(scipy.sparse.csr_array(X)) == probabilities).all()


@pytest.mark.parametrize("model", ON_ALL_ROWS, ids=repr)
@pytest.mark.parametrize("seed", [1, 5, 9])
def test_integer_weights_are_repeated_rows(seed, model):
    _, frame, y, w, *_ = random_table(seed, 300)
    rows = np.repeat(np.arange(300), w.astype(int))
    weighted, repeated = (
        model.fit(frame, y, w).tree_,
        model.fit(frame.iloc[rows], y.iloc[rows]).tree_,
    )
    assert_same_tree(weighted, repeated, [*SHAPE, "upper"])
    np.testing.assert_allclose(weighted.value, repeated.value, atol=1e-9)


@pytest.mark.parametrize("model", ON_ALL_ROWS[:3], ids=repr)
@pytest.mark.parametrize("value", [1.5, 0, "yes", True])
def test_a_column_with_one_known_value_splits_on_its_presence(value, model):
    model.fit({"x": [value, None] * 4}, ["present", "missing"] * 4)
    assert model.tree_.n_nodes == 3
    assert model.predict_proba({"x": [value, None]}).tolist() == [[0, 1], [1, 0]]
