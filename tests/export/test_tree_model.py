"""A `TreeModel` that is built by hand is explained and exported without any estimator."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from fasttree._data.features.feature_types import NUMBER
from fasttree._data.schema import Schema
from fasttree._explain.shap import expected_value, shap_values
from fasttree._export.diagram import build_diagram
from fasttree._export.dot import tree_to_dot
from fasttree._export.html import tree_to_html
from fasttree._export.sql.convert import to_sql
from fasttree._export.text import decision_path_to_text, tree_to_text
from fasttree._model.tree_model import TreeModel
from fasttree._rules.leaf_rules import tree_to_rules
from helpers.engines import Typed, start
from reference.shap import shapley, tree_of

SCHEMA = Schema(("age", "fare"), (NUMBER, NUMBER))
TABLE = {"age": Typed("double", [20, 40, None, 20]), "fare": Typed("double", [5, 5, 50, None])}
MATRIX = SCHEMA.read(TABLE, "the test")
CLASSES, WEIGHTS = np.array(["no", "yes"]), np.array([1.0, 3.0])


def stump(feature, threshold, left, right):
    """A quarter of the training rows went left, and so do missing values."""
    mean = np.average([left, right], axis=0, weights=[1, 3])
    split = {"kind": ft.Tree.THRESHOLD, "feature": feature, "first_child": 1, "n_children": 2}
    nodes = [
        {"value": mean, "weight": 4, "n_samples": 4, **split},
        {"value": left, "weight": 1, "n_samples": 1, "upper": threshold},
        {"value": right, "weight": 3, "n_samples": 3, "upper": np.inf},
    ]
    return tree_of(nodes, 2, len(left))


SCALARS = stump(0, 30, [-1], [2]), stump(1, 10, [0.5], [-0.25])
VECTORS = stump(0, 30, [0.75, 0.25], [0.25, 0.75]), stump(1, 10, [0.125, 0.875], [0.625, 0.375])
MODELS = {
    "mean": TreeModel(SCHEMA, SCALARS),
    "sum": TreeModel(SCHEMA, SCALARS, None, "sum"),
    "exp": TreeModel(SCHEMA, SCALARS, None, "sum", link="exp"),
    "log-odds": TreeModel(SCHEMA, SCALARS, CLASSES, "sum", link="softmax"),
    "sum of vectors": TreeModel(SCHEMA, VECTORS, None, "sum"),
    "softmax of vectors": TreeModel(SCHEMA, VECTORS, CLASSES, "sum", link="softmax"),
    "probabilities": TreeModel(SCHEMA, VECTORS, CLASSES),
    "vote": TreeModel(SCHEMA, VECTORS, CLASSES, "vote", WEIGHTS, "softmax"),
    "vote_sum": TreeModel(SCHEMA, VECTORS, CLASSES, "vote_sum", WEIGHTS),
    "median": TreeModel(SCHEMA, SCALARS, None, "median", WEIGHTS),
}


def to_onnx(model):
    from fasttree._export.onnx.convert import to_onnx

    return to_onnx(model, ())


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("engine_name", ["sqlite", "duckdb", "onnx"])
def test_exports_predict_as_the_model_does(engine_name, name):
    model = MODELS[name]
    exporter = SimpleNamespace(
        to_sql=lambda table, dialect, keep: to_sql(model, dialect, table, keep),
        to_onnx=lambda: to_onnx(model),
    )
    with start(engine_name) as engine:
        found = engine.run(exporter, TABLE)
    if model.classes is None:
        assert_allclose(found.predictions, model.predict(MATRIX, 1).squeeze(), rtol=1e-12)
    else:
        assert found.predictions == CLASSES[model.predict_classes(MATRIX, 1)].tolist()
        assert_allclose(found.probabilities, model.predict(MATRIX, 1), rtol=1e-12)


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"median"}))
def test_shap_values_add_up_to_the_raw_scores(name):
    model = MODELS[name]
    scores = model.raw_scores(MATRIX, 1).squeeze()
    if name == "vote":
        scores = 4 * scores[:, 1] - 2  # SAMME's decision function for two classes
    assert_allclose(shap_values(model, MATRIX, 1).sum(axis=1) + expected_value(model), scores)


def test_shap_values_match_the_definition():
    rows = np.array(list(TABLE.values()), float).T
    expected = sum(shapley(tree, rows)[0] for tree in VECTORS)
    assert_allclose(shap_values(MODELS["sum of vectors"], MATRIX, 1), expected, atol=1e-15)


def test_a_median_has_no_shap_values():
    with pytest.raises(TypeError, match="median"):
        shap_values(MODELS["median"], MATRIX, 1)


def test_a_tree_is_written_as_text_rules_dot_and_html():
    diagram = build_diagram(MODELS["probabilities"], 0, "imported")
    assert tree_to_text(diagram, None).splitlines() == [
        "age <= 30 or missing: no (probability 75%, 1 row)",
        "age > 30: yes (probability 75%, 3 rows)",
    ]
    path = decision_path_to_text(diagram, MATRIX.slice_rows(1, 2))
    assert path.endswith("Prediction: yes, with probability 75%")
    assert re.findall(r"\d -> \d", tree_to_dot(diagram, None)) == ["0 -> 1", "0 -> 2"]
    assert "<title>imported</title>" in tree_to_html(diagram, None)
    rules = tree_to_rules(diagram)
    assert [rule.conditions for rule in rules] == [("age <= 30 or missing",), ("age > 30",)]


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [
        ("log-odds", "2", "raw score of class yes."),
        ("sum of vectors", "[0.25, 0.75]", "raw score."),
        ("softmax of vectors", "[0.25, 0.75]", "raw score."),
    ],
)
def test_a_summed_tree_shows_the_values_that_it_adds(name, value, note):
    text = tree_to_text(build_diagram(MODELS[name], 0, "imported"), None)
    assert f"age > 30: {value} (3 rows)" in text
    assert text.endswith(note)
