"""The packed form in which a file holds boosted trees."""

import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from fasttree._files import contents
from fasttree._files.packed_trees import pack_trees, unpack_trees
from fasttree._tree.tree_arrays import TreeArrays
from helpers.partitioned import raw_table


def numbers(n_rows, n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(50, size=(n_rows, 6))
    signal = X[:, 0] * X[:, 1] / 300 + rng.normal(size=n_rows)
    return X, signal.argsort().argsort() * n_classes // n_rows if n_classes else signal


@pytest.mark.parametrize(
    "model",
    [
        ft.GradientBoostingClassifier(n_estimators=5, subsample=0.7),
        ft.GradientBoostingClassifier(n_estimators=5, multi_strategy="vector"),
        ft.GradientBoostingClassifier(n_estimators=2, min_split_gain=1e9),
        ft.RandomForestClassifier(n_estimators=3),
        ft.C45Classifier(),
    ],
    ids=["boosting", "vector leaves", "only roots", "sparse values", "multiway splits"],
)
def test_any_trees_keep_every_bit(model):
    frame = raw_table(500, "three")
    model.fit(frame.drop(columns=["y", "w"]), frame["y"], frame["w"])
    trees = TreeArrays.of(model._model.trees)
    before = {name: (array.dtype, array.tobytes()) for name, array in trees.arrays.items()}
    arrays, sizes = unpack_trees(pack_trees(trees))
    assert sizes.tolist() == trees.sizes.tolist()
    for found in arrays, trees.arrays:
        assert {name: (array.dtype, array.tobytes()) for name, array in found.items()} == before


@pytest.mark.parametrize(("n_classes", "bytes_per_value"), [(0, 2.5), (2, 2.5), (12, 0.8)])
def test_a_default_model_is_small(n_classes, bytes_per_value, tmp_path):
    cls = ft.GradientBoostingClassifier if n_classes else ft.GradientBoostingRegressor
    model = cls().fit(*numbers(5000, n_classes))
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        sizes = {each.filename: each.compress_size for each in archive.infolist()}
    trees = model._model.trees
    assert sizes.pop("packed/value_data") < bytes_per_value * len(trees.arrays["value_data"])
    assert sum(size for name, size in sizes.items() if "packed" in name) < 6 * trees.sizes.sum()
    for tree in trees[0], trees[-1]:
        leaves = tree.kind == tree.LEAF
        mean = np.average(tree.value[leaves], axis=0, weights=tree.weight[leaves])
        assert_allclose(tree.value[0], mean, atol=1e-12)


def every_byte(value):
    return lambda planes: np.full_like(planes, value)


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("sizes", every_byte(127), "do not match each other"),
        ("sizes", lambda planes: planes[:, :0], "do not match each other"),
        ("value_count", every_byte(127), "do not match each other"),
        ("value_count", every_byte(255), "do not match each other"),
        ("upper", every_byte(255), "do not match each other"),
        ("weight", lambda planes: planes[:, 1:], "do not match each other"),
        ("weight", lambda planes: planes[1:], "a row for each byte"),
        ("weight", lambda planes: planes.astype("i2"), "a row for each byte"),
        ("first_child", every_byte(127), "invalid tree"),
        ("category_count", every_byte(127), "invalid tree"),
        ("impurity", every_byte(255), "invalid tree"),
        ("extra", lambda _: np.zeros(1, "u1"), "packed arrays must be"),
    ],
)
def test_damage_is_refused(name, damage, cause, monkeypatch, tmp_path):
    def pack_badly(trees):
        packed = pack_trees(trees)
        return packed | {name: damage(packed.get(name))}

    monkeypatch.setattr(contents, "pack_trees", pack_badly)
    ft.GradientBoostingRegressor(n_estimators=2).fit(*numbers(100, 0)).save(tmp_path / "model")
    with pytest.raises(ft.ModelFileError, match=cause):
        ft.load(tmp_path / "model")
