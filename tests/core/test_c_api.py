"""Another package, compiled against the installed one, predicts without the GIL."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree.backend import Predictor, Table
from helpers.forms import mixed_frame

FRAME, VALUES = mixed_frame(300)
LABELS = np.digitize(VALUES, [3, 4.5])
NEW = mixed_frame(5000)[0].replace({"town": {"Ayr": "unseen"}})  # more than are checked at once
QUICK = {"n_estimators": 8, "random_state": 0}
MODELS = [
    ft.DecisionTreeClassifier(),
    ft.C45Classifier(),
    ft.ID3Classifier(),
    ft.ExtraTreesRegressor(**QUICK),
    ft.RandomForestClassifier(**QUICK),
    ft.BaggingClassifier(ft.C45Classifier(), **QUICK),
    ft.AdaBoostClassifier(ft.C45Classifier(min_samples_leaf=20), **QUICK),
    ft.GradientBoostingClassifier(**QUICK),  # binned for many rows, and packed for one
    ft.GradientBoostingClassifier(n_estimators=2, max_leaf_nodes=200, min_samples_leaf=1),
]


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere") / "other"
    shutil.copytree(Path(__file__).parent / "other_package", folder)
    page = (Path(__file__).parents[2] / "docs/backend.md").read_text(encoding="utf-8")
    with (folder / "other.pyx").open("a") as source:
        source.write(re.search(r"```cython\n(.*?)```", page, re.S)[1])
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, check=True)
    [library] = [*folder.glob("*.so"), *folder.glob("*.pyd")]
    spec = importlib.util.spec_from_file_location("other", library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_it_gets_the_same_bits_as_python(other, model):
    model.fit(FRAME, LABELS if hasattr(model, "predict_proba") else np.c_[VALUES, LABELS])
    predictor = Predictor.of(model)
    rows, expected = predictor.to_array(NEW), predictor.predict(NEW)
    values, nodes = other.predict_and_apply(predictor, rows)
    assert_array_equal(values, expected)
    assert_array_equal(nodes, model.apply(NEW).reshape(len(NEW), -1))
    assert_array_equal(other.predict_while_holding_the_gil(predictor, rows), expected)


def test_quantiles_do_not_cross(other):
    model = ft.GradientBoostingRegressor(loss="quantile", alpha=[0.5, 0.6, 0.4, 0.45], **QUICK)
    predictor = Predictor.of(model.set_params(learning_rate=0.8).fit(FRAME, VALUES))
    assert (model.predict(NEW) != model.predict(NEW, raw_score=True)).any()
    values, _ = other.predict_and_apply(predictor, predictor.to_array(NEW))
    assert_array_equal(values, model.predict(NEW))


def test_threads_may_share_a_model(other):
    predictor = Predictor.of(ft.BaggingClassifier(ft.C45Classifier()).fit(FRAME, LABELS))
    parts = np.split(predictor.to_array(NEW), 10)
    with ThreadPoolExecutor(4) as pool:
        values = [
            result[0] for result in pool.map(other.predict_and_apply, [predictor] * 10, parts)
        ]
    assert_array_equal(np.concatenate(values), predictor.predict(NEW))


def test_a_single_leaf_predicts(other):
    table = Table(FRAME)
    predictor = Predictor(table.grow(ft.DecisionTreeRegressor(), np.full(300, 7)), table)
    assert (other.predict_and_apply(predictor, predictor.to_array(table))[0] == 7).all()


@pytest.mark.parametrize("number", [-1, 0.5, 2.0**31, np.inf])
def test_what_is_not_a_category_is_refused(other, number):
    predictor = Predictor.of(ft.DecisionTreeClassifier().fit(FRAME, LABELS))
    rows = predictor.to_array(NEW)
    rows[-1, predictor.names.index("town")] = number
    with pytest.raises(ValueError, match="category's number"):
        other.predict_and_apply(predictor, rows)


def test_only_a_predictor_can_be_borrowed(other):
    with pytest.raises(TypeError, match=r"Predictor\.of"):
        other.predict_and_apply(ft.C45Classifier().fit(FRAME, LABELS), np.zeros((1, 5)))


def test_the_interface_is_one_file_that_needs_no_other_of_ours():
    [interface] = Path(ft.get_include()).iterdir()
    sources = re.findall(r"^(?:from|cimport|cdef extern) (\S+)", interface.read_text(), re.M)
    assert sources == ["cpython.pycapsule"]


def test_the_example_in_the_manual_runs(other):
    model = ft.C45Classifier().fit(FRAME, LABELS)
    assert_array_equal(other.predict(Predictor.of(model), NEW), model.predict_proba(NEW))


def test_no_rows_is_not_an_error(other):
    predictor = Predictor.of(ft.RandomForestClassifier(**QUICK).fit(FRAME, LABELS))
    values, nodes = other.predict_and_apply(predictor, np.empty((0, predictor.n_features)))
    assert (values.shape, nodes.shape) == ((0, 3), (0, 8))
