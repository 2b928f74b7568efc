"""Everything that reads a boosted model works when it has generated features."""

import datetime as dt
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasttree as ft
from fasttree._data.features.generated import GeneratedFeatures
from fasttree._export.diagram import build_diagram
from fasttree._export.text import tree_to_text
from fasttree.distributed._engines import PartitionPredictor
from helpers.commands import succeed
from helpers.engines import Typed, assert_agrees, start
from helpers.generated import AGE, JOB, NAMES, awkward_orders, every_kind, fit_with, orders

X, Y = orders(400)
NEW = awkward_orders(400)
NUMBERS = np.random.default_rng(0).normal(size=(300, 4))


def booster(**params):
    defaults = {"n_estimators": 12, "max_leaf_nodes": 16, "min_samples_leaf": 3, "random_state": 0}
    return ft.GradientBoostingRegressor(**defaults | params)


def typed(table):
    kinds = ["text", "double", "double", "integer", "text", "datetime", "datetime"]
    return {name: Typed(kind, table[name]) for name, kind in zip(NAMES, kinds, strict=True)}


def arithmetic(*_):
    sums = GeneratedFeatures.sums([0, 1, 2], [1, -2, 1], 0.5, [1, 2, 3])
    return GeneratedFeatures.concatenate([GeneratedFeatures.products([0, 2], [1, 3]), sums])


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql", "onnx"])
def engine(request):
    with start(request.param) as started:
        yield started


@pytest.fixture(scope="module")
def model():
    fitted = fit_with(every_kind, booster(target_statistics=True, max_features=0.1), X, Y)
    assert len(fitted._schema.generated) == 13
    assert fitted._model.find_used_features()[fitted._schema.generated_columns.stop :].any()
    return fitted


def test_it_is_the_model_of_a_table_that_has_those_columns():
    a, b, c, d = NUMBERS.T
    wide = np.c_[NUMBERS, np.float32([a * b, c * d, a - 2 * b + c]).T]
    y = a * b + d
    options = {"X_val": NUMBERS[:50], "y_val": y[:50]}
    model = fit_with(arithmetic, booster(), NUMBERS, y, **options)
    plain = booster().fit(wide, y, X_val=wide[:50], y_val=y[:50])
    assert_array_equal(model.validation_loss_, plain.validation_loss_)
    for rows in NUMBERS, sparse.csr_array(NUMBERS):
        assert_array_equal(model.predict(rows), plain.predict(wide))
    shares = np.r_[np.eye(4), [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5], [1 / 8, 4 / 8, 3 / 8, 0]]]
    assert_allclose(model.shap_values(NUMBERS), plain.shap_values(wide) @ shares, atol=1e-12)
    assert_allclose(model.feature_importances_, plain.feature_importances_ @ shares)


def test_trees_are_grown_on_cross_fitted_values():
    y = NUMBERS[:, 3]
    values = np.float32(np.c_[0 * y, 0 * y, y])
    model = fit_with(arithmetic, booster(n_estimators=1), NUMBERS[:, [0, 1, 2, 2]], y, values)
    assert len(model._schema.generated) == 1  # the others are unused
    assert_allclose(model.feature_importances_, [1 / 8, 4 / 8, 3 / 8, 0], atol=0.01)


def test_one_row_gets_the_prediction_of_a_batch(model):
    rows = [dict(zip(NEW, row, strict=True)) for row in zip(*NEW.values(), strict=True)]
    assert_array_equal(np.concatenate([model.predict(row) for row in rows]), model.predict(NEW))


def test_exports_take_the_same_branches(engine, model):
    assert_agrees(engine, model, typed({name: X[name] + NEW[name] for name in X}))


def test_exports_read_zones_times_of_day_and_large_integers(engine):
    rng, zone = np.random.default_rng(0), dt.timezone(dt.timedelta(hours=5.5))
    times = rng.integers(-(10**15), 10**15, 300).astype("M8[us]").tolist()
    table = {
        "zoned": Typed("zoned", [time.replace(tzinfo=zone) for time in times]),
        "at": Typed("time", [time.time() for time in times[::-1]]),
        "serial": Typed("integer", 2**60 + rng.integers(0, 5000, 300)),
        "other": Typed("integer", 2**60 + rng.integers(0, 5000, 300)),
    }

    def make(schema, _):
        parts = [GeneratedFeatures.date_parts(schema.features, i) for i in (0, 1)]
        return GeneratedFeatures.concatenate([*parts, GeneratedFeatures.sums([2, 3], [1, -1])])

    model = fit_with(make, booster(max_features=0.1), table, Y[:300])
    assert len(model._schema.generated) == 6
    assert_agrees(engine, model, table)


def test_exports_round_to_float32_as_prediction_does(engine):
    """Each row of the training table is a float32 step from the next."""
    steps = 1 + np.arange(8) * 2.0**-23
    train = np.c_[np.r_[steps, -steps].repeat(4), np.ones((64, 2))]
    model = booster(n_estimators=1, l2_regularization=0)
    values = np.float32(train[:, :1])
    train[:, 0] = 0  # so that only the ratio can be split on
    fit_with(lambda *_: GeneratedFeatures.ratios(0, 1), model, train, np.arange(64.0), values)
    ties = np.r_[steps, steps + 2.0**-24, steps + 2.0**-25]
    near = np.r_[ties, np.nextafter(ties, 0), np.nextafter(ties, 2)]
    table = np.c_[np.r_[near, -near], np.ones((2 * len(near), 2))]
    assert len(np.unique(model.predict(table))) == 16
    assert_agrees(engine, model, {f"x{i}": Typed("double", x) for i, x in enumerate(table.T)})


def test_exports_add_a_long_sum_in_order(engine):
    rng = np.random.default_rng(0)
    table, weights = rng.normal(size=(60, 120)), rng.normal(size=(2, 120))
    table[:, [0, -1]], weights[:, [0, -1]] = 1e16, [1, -1]  # rounding decides the result
    table[:, 1:-1][rng.random((60, 118)) < 0.1] = np.nan
    sums = GeneratedFeatures.sums(np.arange(120), weights, rng.normal(size=120))
    y = sums.evaluate(ft._data.schema.infer_schema(table)[1]).sum(axis=1)
    model = fit_with(lambda *_: sums, booster(n_estimators=2), table, y)
    assert len(model._schema.generated) == 2
    assert_agrees(engine, model, {f"x{i}": Typed("double", x) for i, x in enumerate(table.T)})


def test_files_pickles_and_predictors_keep_them(model, tmp_path):
    model.save(tmp_path / "model")
    predictor = pickle.loads(pickle.dumps(ft.backend.Predictor.of(model)))
    for copy in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), predictor:
        assert_array_equal(copy.predict(NEW).ravel(), model.predict(NEW))
    as_numbers = predictor.to_array(NEW)
    assert as_numbers.shape == (400, predictor.n_features)
    weekdays = pd.Series(NEW["ordered"], dtype="M8[us]").dt.day_of_week
    assert_array_equal(as_numbers[:, len(NAMES) + 6], weekdays)


def test_a_file_names_only_the_categories_that_have_their_own_mean(tmp_path):
    table = X | {"job": pd.Categorical(["astronaut"] * 4 + X["job"][4:])}

    def centered(schema, matrix):
        return GeneratedFeatures.centered(schema.features, matrix, AGE, JOB, np.ones(400), 5)

    ages = pd.Series(X["age"], dtype=float)
    y = ages > ages.groupby(table["job"], observed=True).transform("mean")
    values = np.float32(y)[:, None] - 0.5
    model = fit_with(centered, booster(n_estimators=1, max_leaf_nodes=2), table, y * 1.0, values)
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        header = archive.read("model.json").decode()
    assert "nurse" in header
    assert "astronaut" not in header + model.to_sql("rows", dialect="sqlite")
    assert_array_equal(ft.load(tmp_path / "model").predict(table), model.predict(table))


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [
        ("kinds", 0, 8),
        ("kinds", 0, 4),
        ("kinds", 3, 1),
        ("kinds", 6, 7),
        ("starts", 1, 0),
        ("starts", -1, 99),
        ("columns", 0, -1),
        ("columns", 0, 7),
        ("columns", 0, 0),
        ("columns", 0, JOB),
        ("weights", 4, np.nan),
        ("weights", -1, 0),
        ("fills", 4, np.inf),
        ("shares", 0, 0.75),
        ("table_starts", 6, 3),
        ("tables", 0, 1e200),
    ],
)
def test_a_file_with_invalid_features_is_refused(model, tmp_path, name, index, value):
    array = getattr(model._schema.generated, name).copy()
    array[index] = value
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "bad", "w") as new:
        for member in old.namelist():
            new.writestr(
                member, array.tobytes() if member == f"generated/{name}" else old.read(member)
            )
    with pytest.raises(ft.ModelFileError, match="generated features"):
        ft.load(tmp_path / "bad")


def test_trees_show_them_by_name(model):
    diagrams = (build_diagram(model._model, i, "") for i in range(12))
    text = "".join(tree_to_text(diagram, None) for diagram in diagrams)
    for name in [
        "price / area",
        "area * age",
        "price + 0.37 * age",
        "sum1(area, age, 2 more)",
        "days(sent) - days(ordered)",
        "age - mean(age by job)",
        "weekday(ordered)",
        "hour(sent)",
        "by job",
    ]:
        assert f" {name} <" in text


def test_truncate_drops_the_features_of_later_rounds(model):
    first = model.truncate(1)
    assert len(first._schema.generated) < len(model._schema.generated)
    assert_array_equal(first.predict(NEW), next(model.staged_predict(NEW)))
    assert_allclose(first.feature_importances_.sum(), 1)


def test_a_warm_start_keeps_the_earlier_rounds_under_new_categories(model, tmp_path):
    model.save(tmp_path / "model")
    later, y = orders(300, 5)
    later["job"][::3] = ["diver"] * 100
    longer = ft.load(tmp_path / "model").set_params(warm_start=True, n_estimators=16).fit(later, y)
    assert_allclose(longer.truncate(12).predict(NEW), model.predict(NEW), atol=1e-12)
    new_splits = np.concatenate([tree.feature for tree in longer.trees_[12:]])
    assert np.isin(new_splits, longer._schema.generated_columns).any()
    longer.save(tmp_path / "model")
    assert_array_equal(ft.load(tmp_path / "model").predict(NEW), longer.predict(NEW))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_warm_start_lowers_the_loss_that_it_reports(layout):
    y = NUMBERS[:, 0] * NUMBERS[:, 1]
    model = fit_with(arithmetic, booster(warm_start=True), NUMBERS, y)
    errors = [np.mean((model.predict(NUMBERS) - y) ** 2)]
    model.set_params(n_estimators=15).fit(layout(NUMBERS), y)
    errors.append(np.mean((model.predict(NUMBERS) - y) ** 2))
    assert errors[1] < errors[0]
    assert_allclose(errors[1] / errors[0], model.train_loss_[14] / model.train_loss_[11], 1e-5)


def test_inspection_sees_columns_that_only_generated_features_read():
    y = (NUMBERS[:, 0] * NUMBERS[:, 1] > 0) * 1.0
    model = fit_with(arithmetic, booster(max_leaf_nodes=2), NUMBERS, y)
    importances = ft.permutation_importance(model, NUMBERS, y, random_state=0).importances_mean
    assert (importances > 0).tolist() == [True, True, False, False]
    positive = np.c_[NUMBERS[:, 0], np.abs(NUMBERS[:, 1:])]
    average = np.ravel(ft.partial_dependence(model, positive, 0).average)
    assert average[-1] - average[0] > 0.5


def test_the_command_predicts_as_python_does(model, tmp_path):
    model.save(tmp_path / "model")
    pd.DataFrame(X).to_csv(tmp_path / "rows.csv", index=False)
    rows = succeed("predict", tmp_path / "model", tmp_path / "rows.csv").rows
    assert_allclose([float(row[-1]) for row in rows[1:]], model.predict(X), atol=1e-12)


def test_a_partition_is_predicted_as_the_table_is(model):
    frame = pd.DataFrame(NEW)
    predictor = pickle.loads(pickle.dumps(PartitionPredictor(model, "predict", NAMES)))
    assert_array_equal(predictor._predict(frame), model.predict(NEW))
