"""A rule list is saved and loaded like a model."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._files.archive import write_model
from helpers.pickle_cases import ROWS, TRAINING_TABLE, table, target

LABELS = target(ROWS, labels=True)


def simplify(model, y=LABELS):
    return model.fit(TRAINING_TABLE, y).simplify_rules(TRAINING_TABLE, y)


@pytest.mark.parametrize("y", [LABELS, target(ROWS) > 1, ["only"] * len(ROWS)], ids=list("abc"))
def test_a_rule_list_survives(tree_classifier, y, tmp_path):
    rules, X = simplify(tree_classifier, y), table(range(60, 200))
    rules.save(tmp_path / "first")
    loaded = ft.load(tmp_path / "first")
    assert (repr(loaded), list(loaded), loaded.default) == (repr(rules), list(rules), rules.default)
    assert_array_equal(loaded.apply(X), rules.apply(X), strict=True)
    assert_array_equal(loaded.predict(X), rules.predict(X), strict=True)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("nodes", np.zeros_like),
        ("nodes", lambda nodes: nodes + 1000),
        ("nodes", lambda nodes: nodes[:-1]),
        ("conditions", np.zeros_like),
        ("conditions", lambda conditions: conditions - 1),
        ("conditions", lambda conditions: conditions[:, :0]),
        ("conditions", lambda conditions: conditions[1:]),
        ("conditions", np.ravel),
        ("class_indices", lambda indices: indices + 5),
        ("class_indices", lambda indices: indices.astype(float)),
    ],
)
def test_damaged_arrays_are_refused(name, damage, tmp_path):
    contents = simplify(ft.DecisionTreeClassifier(max_depth=3))._to_contents()
    contents.arrays[name] = damage(contents.arrays[name])
    write_model(tmp_path / "rules", contents)
    with pytest.raises(ft.ModelFileError, match="not those of a RuleList"):
        ft.load(tmp_path / "rules")


def test_a_tree_and_a_rule_list_are_not_mistaken_for_each_other(tmp_path):
    model = ft.C45Classifier()
    for source, name in (simplify(model), "C45Classifier"), (model, "RuleList"):
        write_model(tmp_path / "model", dataclasses.replace(source._to_contents(), estimator=name))
        with pytest.raises(ft.ModelFileError, match=f"not those of a {name}"):
            ft.load(tmp_path / "model")
