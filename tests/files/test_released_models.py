"""Files that earlier releases wrote open whole, and predict as they did.

`tests/models/VERSION` holds one file per estimator and what each predicted. They are never
rewritten. To add the files that the current format version lacks:

    PYTHONPATH=tests python tests/files/test_released_models.py
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from conftest import ESTIMATORS
from fasttree._files.archive import VERSION
from helpers.generated import every_kind, fit_with, orders
from helpers.pickle_cases import fit, small_model, table

FOLDER = Path(__file__).parents[1] / "models"


def record(model):
    fresh = table(range(100, 140))
    estimates = getattr(model, "predict_proba", model.predict)(fresh)
    found = {"labels": model.predict(fresh).tolist(), "estimates": estimates.tolist()}
    if getattr(model, "keep_targets", False):
        found["intervals"] = model.predict_quantiles(fresh, [0.05, 0.95]).tolist()
    if getattr(model, "oob_importance", False):
        found["importances"] = model.oob_importances_.tolist()
    return found


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.ftree")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_released_file_predicts_as_it_did(path):
    model = ft.load(path)
    assert type(model).__name__ == path.stem
    found, expected = record(model), json.loads(path.with_suffix(".json").read_text())
    assert found["labels"] == expected["labels"]
    tolerance = (
        1e-14 if path.stem == "AdaBoostClassifier" else 0
    )  # NumPy's `exp` varies with the CPU
    assert_allclose(found["estimates"], expected["estimates"], rtol=tolerance)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_file_of_format_2_reads_text_as_it_did(saved_again, tmp_path):
    """The release that wrote the file gave these predictions."""
    model = ft.load(FOLDER / "text" / "format-2.model")
    if saved_again:
        model.save(tmp_path / "model")
        model = ft.load(tmp_path / "model")
    recorded = json.loads((FOLDER / "text" / "format-2.json").read_text())
    for row, expected in recorded:
        if expected is None:
            with pytest.raises(ValueError, match="when the model was fitted"):
                model.predict(row)
        else:
            assert model.predict(row) == expected


def fit_with_controls():
    """A boosted model with everything that format 4 added."""
    X = {name: table(range(300))[name] for name in ("number", "word", "flag")}
    X["log_exposure"] = [i % 4 / 4 for i in range(300)]
    y = [i * 37 % 101 // 20 + i % 3 for i in range(300)]
    model = ft.GradientBoostingRegressor(
        loss="poisson", n_estimators=5, scoring="mae", interaction_cst=[{"number", "word"}]
    )
    return model.fit(X, y, offset="log_exposure", X_val=[X, X], y_val=[y, y[::-1]])


def record_controls(model):
    fresh = table(range(300, 320)) | {"log_exposure": [i / 10 for i in range(20)]}
    return {
        "predictions": model.predict(fresh).tolist(),
        "intervals": model.predict_interval(fresh).ravel().tolist(),
        "history": model.validation_history_[1]["mae"].tolist(),
        "learning_rate": model.params_["learning_rate"],
    }


def test_a_file_of_format_4_keeps_offsets_histories_and_intervals():
    found = record_controls(ft.load(FOLDER / "controls" / "format-4.model"))
    for name, expected in json.loads((FOLDER / "controls" / "format-4.json").read_text()).items():
        assert_allclose(found[name], expected, rtol=1e-12)


def fit_with_vector_leaves():
    y = [[i * 37 % 101 / 7, i % 5 // 2, i % 3] for i in range(120)]
    model = ft.GradientBoostingRegressor(n_estimators=3, multi_strategy="vector")
    return model.fit(table(range(120)), y)


def test_a_file_of_format_4_keeps_vector_leaves():
    found = record(ft.load(FOLDER / "controls" / "vector-4.model"))
    assert found == json.loads((FOLDER / "controls" / "vector-4.json").read_text())


def fit_calibrated_forest():
    model = ft.ExtraTreesRegressor(3, max_depth=3, random_state=0)
    return model.fit(table(range(300)), [i * 37 % 101 / 7 + i % 3 for i in range(300)])


def record_intervals(model):
    return model.predict_interval(table(range(300, 320))).tolist()


def test_a_file_of_format_4_keeps_the_intervals_of_a_forest():
    found = record_intervals(ft.load(FOLDER / "controls" / "forest-4.model"))
    assert_allclose(found, json.loads((FOLDER / "controls" / "forest-4.json").read_text()), 1e-12)


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "RandomForestRegressor"])
@pytest.mark.parametrize("version", ["2", "3"])
def test_an_older_file_gives_no_intervals(version, name):
    with pytest.raises(ValueError, match="an earlier fasttree fitted it"):
        ft.load(FOLDER / version / f"{name}.ftree").predict_interval(table(range(5)))


def test_a_file_of_format_4_keeps_packed_trees():
    found = record(ft.load(FOLDER / "controls" / "packed-4.model"))
    assert found == json.loads((FOLDER / "controls" / "packed-4.json").read_text())


def fit_with_quantiles():
    model = ft.GradientBoostingRegressor(loss="quantile", alpha=[0.6, 0.4, 0.5], n_estimators=3)
    y = [i * 37 % 101 / 7 for i in range(120)]
    return model.set_params(learning_rate=1).fit(table(range(120)), y)


def test_a_file_of_format_4_keeps_several_quantiles():
    found = record(ft.load(FOLDER / "controls" / "quantiles-4.model"))
    assert found == json.loads((FOLDER / "controls" / "quantiles-4.json").read_text())


def fit_with_generated_features():
    model = ft.GradientBoostingRegressor(
        n_estimators=4, max_features=0.1, min_samples_leaf=3, random_state=0
    )
    return fit_with(every_kind, model, *orders(300))


def record_orders(model):
    """The rows come from arithmetic that no library's version can change."""
    i = np.arange(40)
    days = np.datetime64("1990-01-01") + (i * 397).astype("m8[D]")
    X = {"price": i * 7 % 11 / 4, "area": i % 9 / 3, "age": 18 + i * 3 // 2, "ordered": days}
    X |= {"job": [f"grade {n}" for n in i], "sent": days + np.timedelta64(23_456, "s") * i}
    return model.predict(X).tolist()


def test_a_file_of_format_4_keeps_generated_features():
    model = ft.load(FOLDER / "controls" / "generated-4.model")
    assert set(model._schema.generated.kinds) == set(range(8))
    assert record_orders(model) == json.loads(
        (FOLDER / "controls" / "generated-4.json").read_text()
    )


def fit_with_several_labels():
    y = [["ab"[i * 37 % 101 > 50], i % 3 == 0] for i in range(120)]
    return ft.GradientBoostingClassifier(n_estimators=3).fit(table(range(120)), y)


def record_labels(model):
    fresh = table(range(100, 140))
    return {
        "labels": model.predict(fresh).tolist(),
        "scores": model.decision_function(fresh).tolist(),
    }


def test_a_file_of_format_4_keeps_several_labels():
    found = record_labels(ft.load(FOLDER / "controls" / "labels-4.model"))
    assert found == json.loads((FOLDER / "controls" / "labels-4.json").read_text())


def fit_shrunk_tree():
    return fit(ft.DecisionTreeClassifier(max_depth=4, shrinkage=12.5))


def record_with_text(model):
    return record(model) | {"conditions": [list(rule.conditions) for rule in model.to_rules()]}


def test_a_file_of_format_4_keeps_shrinkage_and_how_its_tree_prints():
    model = ft.load(FOLDER / "controls" / "shrunk-4.model")
    expected = json.loads((FOLDER / "controls" / "shrunk-4.json").read_text())
    assert (model.shrinkage_, record_with_text(model)) == (12.5, expected)


def test_every_estimator_has_a_file_of_the_current_format():
    kept = {path.stem for path in FOLDER.glob(f"{VERSION}/*.ftree")}
    assert kept == {cls.__name__ for cls in ESTIMATORS}


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_file_written_today_would_pass(estimator, tmp_path):
    model = fit(small_model(type(estimator).__name__))
    model.save(tmp_path / "model")
    assert record(ft.load(tmp_path / "model")) == json.loads(json.dumps(record(model)))


if __name__ == "__main__":
    for name, make, describe in [
        ("format-4", fit_with_controls, record_controls),
        ("quantiles-4", fit_with_quantiles, record),
        ("labels-4", fit_with_several_labels, record_labels),
        ("vector-4", fit_with_vector_leaves, record),
        ("generated-4", fit_with_generated_features, record_orders),
        ("packed-4", fit_with_vector_leaves, record),
        ("shrunk-4", fit_shrunk_tree, record_with_text),
        ("forest-4", fit_calibrated_forest, record_intervals),
    ]:
        if not (path := FOLDER / "controls" / f"{name}.model").exists():
            (model := make()).save(path)
            path.with_suffix(".json").write_text(json.dumps(describe(model)) + "\n")
    for cls in ESTIMATORS:
        path = FOLDER / str(VERSION) / f"{cls.__name__}.ftree"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (model := fit(small_model(cls.__name__))).save(path)
            path.with_suffix(".json").write_text(json.dumps(record(model)) + "\n")
