"""The distributed algorithms against the single machine's, on an engine in this process."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from fasttree._core.data.bin_mapper import BinMapper
from fasttree._core.data.row_sampling import poisson_counts_by_key
from fasttree.distributed import (
    _api,
    _boosting,
    _boosting_driver,
    _boosting_worker,
    _cart,
    _schema_inference,
    _target_encoding,
)
from fasttree.distributed._columns import ColumnRoles
from helpers.partitioned import (
    InProcessFrame,
    assert_same_model,
    fit_locally,
    pickled_copy,
    raw_table,
    split_unevenly,
)

TASKS = "values", "two", "three"


def model_for(family, task, **params):
    return getattr(ft, family + ("Regressor" if task == "values" else "Classifier"))(**params)


def assert_as_on_one_machine(model, frame, weight=None, is_stateless=False):
    engine = InProcessFrame(split_unevenly(frame), is_stateless)
    expected = fit_locally(clone(model), frame, weight)
    assert_same_model(engine.fit(model, weight), expected)
    return engine.log, expected


def loss_of(model, frame):
    if hasattr(model, "predict_proba"):
        return ft.metrics.log_loss(frame["y"], model.predict_proba(frame), classes=model.classes_)
    return ft.metrics.rmse(frame["y"], model.predict(frame))


@pytest.fixture(params=[0, 3000, 1 << 25], ids=["histograms", "mixed", "on workers"])
def bundle_bytes(request, monkeypatch):
    monkeypatch.setattr(_cart, "BUNDLE_BYTES", request.param)
    return request.param


@pytest.fixture(autouse=True)
def _boost_in_passes(monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("task", TASKS)
def test_a_full_tree_is_that_of_one_machine(bundle_bytes, task, weight):
    log, _ = assert_as_on_one_machine(
        model_for("DecisionTree", task), raw_table(1500, task), weight
    )
    assert ("exchange" in log) == (bundle_bytes > 0)


@pytest.mark.parametrize(
    ("task", "params"),
    [
        ("three", {"criterion": "entropy", "max_depth": 5}),
        ("two", {"criterion": "gain_ratio", "max_depth": 6, "class_weight": "balanced"}),
        ("three", {"criterion": "misclassification", "class_weight": {"low": 3, "high": 0}}),
        ("two", {"min_samples_leaf": 0.01, "min_samples_split": 50}),
        ("values", {"min_weight_fraction_leaf": 0.02}),
        ("values", {"min_impurity_decrease": 0.002}),
        ("three", {"ccp_alpha": 0.003}),
        ("two", {"shrinkage": 20, "max_depth": 4}),
        ("values", {"categorical_features": ["day"], "max_depth": 4}),
    ],
)
def test_a_tree_honours_its_parameters(bundle_bytes, task, params):
    assert_as_on_one_machine(model_for("DecisionTree", task, **params), raw_table(1500, task), "w")


@pytest.mark.parametrize("task", TASKS)
def test_a_forest_without_samples_is_that_of_one_machine(bundle_bytes, monkeypatch, task):
    monkeypatch.setattr(_cart, "PASS_BYTES", 100_000)  # so that some nodes have to wait
    monkeypatch.setattr(_cart, "EXCHANGE_BYTES", 50_000)
    options = {"n_estimators": 10, "bootstrap": False, "max_features": None, "max_depth": 6}
    model = model_for("RandomForest", task, **options, random_state=0)
    assert_as_on_one_machine(model, raw_table(600, task))


@pytest.mark.parametrize(("factor", "offset"), [(1e-120, 0), (1e120, 0), (1, 1e9)])
def test_a_tree_keeps_its_precision_at_any_scale_and_beside_an_outlier(
    bundle_bytes, factor, offset
):
    frame = raw_table(600, "values")
    frame.loc[0, ["y", "b", "w"]] = 1e25, 1000, 1
    frame = frame.assign(y=frame["y"] * factor + offset, w=frame["w"] * 1e-200)
    model = InProcessFrame(split_unevenly(frame)).fit(ft.DecisionTreeRegressor(max_depth=4), "w")
    expected = fit_locally(clone(model), frame, "w")
    assert_array_equal(model.tree_.threshold, expected.tree_.threshold)
    assert_allclose(model.predict(frame), expected.predict(frame), 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_the_thresholds_of_a_binned_column_part_the_rows_as_they_were_counted(bundle_bytes, dtype):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000) * 1000
    frame = pd.DataFrame({"x": x.astype(dtype) + (dtype == "int64") * 2**60, "y": np.sin(x / 300)})
    model = InProcessFrame(split_unevenly(frame)).fit(ft.DecisionTreeRegressor())
    tree, reached = model.tree_, np.bincount(model.apply(frame))
    assert tree.n_leaves == 255
    assert_array_equal(reached[tree.kind == tree.LEAF], tree.n_samples[tree.kind == tree.LEAF])


@pytest.mark.parametrize("task", ["two", "three"])
def test_a_forest_on_its_own_bins_and_many_categories_is_as_accurate(monkeypatch, task):
    monkeypatch.setattr(_cart, "BUNDLE_BYTES", 20_000)
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 2000)
    frame = raw_table(25_000, task, n_cities=600, steps=1e4)
    seen, held = frame[:10_000], frame[10_000:]
    model = InProcessFrame(split_unevenly(seen)).fit(ft.RandomForestClassifier(20, random_state=0))
    expected = fit_locally(clone(model), seen)
    assert model._schema == expected._schema
    assert model.score(held, held["y"]) > expected.score(held, held["y"]) - 0.01


def test_a_forest_draws_as_many_rows_as_it_is_asked_to_even_where_rows_repeat():
    frame = pd.DataFrame({"x": np.arange(4000) % 2, "y": np.arange(4000) % 3})
    model = ft.RandomForestClassifier(200, max_samples=0.25, random_state=0)
    sizes = [t.weight[0] for t in InProcessFrame([frame[:2000], frame[2000:]]).fit(model).trees_]
    assert np.mean(sizes) == pytest.approx(1000, abs=10)
    assert np.var(sizes) < 2.5 * 1000  # Poisson's is 1000; twice that for two equal partitions


def test_a_forest_draws_rows_by_weight_and_balances_the_weight_of_its_classes():
    frame = raw_table(8000, "values", steps=1e4).drop(columns="city")
    frame = frame.assign(y=frame["y"] + np.random.default_rng(1).normal(size=8000) > 2)
    seen, rare = frame[:2000], frame[2000:].query("y")
    model = ft.RandomForestClassifier(30, class_weight="balanced", random_state=0)
    partitioned = InProcessFrame(split_unevenly(seen.drop(columns="w")))
    recalls = [
        each.predict(rare).mean()
        for each in (
            partitioned.fit(clone(model).set_params(class_weight=None)),
            partitioned.fit(clone(model)),
            fit_locally(clone(model), seen.drop(columns="w")),
        )
    ]
    assert 1.5 * recalls[0] < recalls[1] == pytest.approx(recalls[2], abs=0.06)
    InProcessFrame(split_unevenly(seen.assign(w=seen["w"] * (1 + 9 * seen["y"])))).fit(model, "w")
    assert np.mean([tree.value[0, 1] for tree in model.trees_]) == pytest.approx(0.5, abs=0.02)


def test_uneven_draws_are_poissons():
    means = np.repeat([0.1, 1, 7, 100], 20_000)
    counts = poisson_counts_by_key(np.arange(len(means), dtype=np.uint64), means, 0)
    for moment in np.mean, np.var:
        assert_allclose(moment(counts.reshape(4, -1), axis=1), means[::20_000], 0.06)


@pytest.mark.parametrize("family", ["DecisionTree", "RandomForest", "GradientBoosting"])
@pytest.mark.parametrize("task", ["values", "two"])
def test_one_row_makes_a_model(bundle_bytes, family, task):
    frame = raw_table(1, task).fillna({"a": 0, "colour": "red"})
    model = InProcessFrame([frame]).fit(model_for(family, task))
    assert model.predict(frame) == pytest.approx(frame["y"].to_numpy())


@pytest.mark.parametrize("is_stateless", [False, True])
@pytest.mark.parametrize(
    ("task", "weight", "params"),
    [
        ("values", None, {}),
        ("values", "w", {"max_depth": 3, "l1_regularization": 2, "min_split_gain": 1}),
        ("two", None, {"monotonic_cst": {"a": 1}, "max_bins": 16}),
        ("two", "w", {"min_samples_leaf": 60, "learning_rate": 1, "class_weight": "balanced"}),
        ("three", "w", {"max_features": 0.5, "max_thresholds": 8, "max_leaf_nodes": 60}),
    ],
)
def test_boosting_is_that_of_one_machine(task, weight, params, is_stateless):
    frame = raw_table(2000, task, steps=1e4).assign(rare=np.arange(2000) < 3)
    model = model_for("GradientBoosting", task, n_estimators=11, random_state=0, **params)
    _, expected = assert_as_on_one_machine(model, frame, weight, is_stateless)
    assert_allclose(model.train_loss_, expected.train_loss_, 1e-5)
    assert_allclose(model.feature_importances_, expected.feature_importances_, 1e-6)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_boosting_under_a_log_link_is_that_of_one_machine(loss):
    frame = raw_table(1000, "values")
    model = ft.GradientBoostingRegressor(loss=loss, n_estimators=5)
    _, expected = assert_as_on_one_machine(model, frame.assign(y=np.exp(frame["y"])), "w")
    assert_allclose(model.train_loss_, expected.train_loss_, 1e-5)


@pytest.mark.parametrize(
    "params",
    [{"n_estimators": 9, "monotonic_cst": {"a": 1}}, {"subsample": 1, "learning_rate": 0.5}],
)
def test_a_small_table_gets_the_same_model_from_one_worker(monkeypatch, params):
    frame, model = raw_table(2000, "two", steps=1e4), ft.GradientBoostingClassifier(**params)
    expected = InProcessFrame(split_unevenly(frame)).fit(
        clone(model.set_params(random_state=0)), "w"
    )
    monkeypatch.undo()
    engine = InProcessFrame(split_unevenly(frame))
    assert_same_model(engine.fit(model, "w"), expected)
    assert_allclose(model.validation_loss_, expected.validation_loss_, 1e-5)
    assert engine.log[-1] == "exchange"


@pytest.mark.parametrize(("max_bytes", "last_job"), [(1 << 27, "exchange"), (1 << 19, "reduce")])
def test_a_table_smaller_than_its_histograms_goes_to_one_worker_if_it_fits(
    monkeypatch, max_bytes, last_job
):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 300))).add_prefix("x")
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", frame.size // 2)
    monkeypatch.setattr(_boosting, "BATCH_BYTES", max_bytes)
    engine = InProcessFrame([frame.assign(y=frame["x0"])])
    engine.fit(ft.GradientBoostingRegressor(n_estimators=1))
    assert engine.log[-1] == last_job


def test_classes_in_batches_and_one_hot_columns_change_nothing(monkeypatch):
    monkeypatch.setattr(_boosting_driver, "BATCH_BYTES", 0)
    frame = pd.get_dummies(raw_table(1500, "three", n_cities=90), columns=["city"])
    model = ft.GradientBoostingClassifier(n_estimators=4, min_samples_leaf=5)
    assert_as_on_one_machine(model, frame)


def test_a_boosted_tree_takes_about_a_pass_for_each_level():
    engine = InProcessFrame(split_unevenly(raw_table(5000, "values", steps=1e4)))
    model = engine.fit(ft.GradientBoostingRegressor(n_estimators=20))
    assert len(engine.log) < sum(tree.depth + 3 for tree in model.trees_) < 20 * 15


def test_partitions_with_a_finer_quantization_than_the_tree_give_nearly_the_same_model(monkeypatch):
    frame = raw_table(3000, "two")
    expected = fit_locally(ft.GradientBoostingClassifier(n_estimators=10), frame)
    monkeypatch.setattr(_boosting, "MAX_ROWS_FOR_SHARED_SCALE", 0)
    model = InProcessFrame(split_unevenly(frame)).fit(clone(expected))
    assert 0 < np.median(abs(model.predict_proba(frame) - expected.predict_proba(frame))) < 1e-5
    assert model.train_loss_[-1] == pytest.approx(expected.train_loss_[-1], rel=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_boosting_on_its_own_bins_and_many_categories_has_the_same_loss(monkeypatch, task):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 5000)
    frame = raw_table(50_000, task, n_cities=600, steps=1e4)
    seen, held = frame[:30_000], frame[30_000:]
    model = model_for("GradientBoosting", task, n_estimators=25, subsample=0.8, random_state=0)
    InProcessFrame(split_unevenly(seen)).fit(model)
    assert model._schema.derived.n_columns > 1
    assert loss_of(model, held) < 1.01 * loss_of(fit_locally(clone(model), seen), held)


def test_default_boosting_stops_on_rows_that_it_holds_out_wherever_they_are():
    frame = raw_table(12_000, "two", steps=1e4).assign(shop=np.arange(12_000) % 50)
    seen, held = frame[:2000], frame[2000:]
    model = ft.GradientBoostingClassifier(validation="random", categorical_features=["shop"])
    assert_same_model(
        InProcessFrame(split_unevenly(seen)).fit(clone(model)), InProcessFrame([seen]).fit(model)
    )
    assert model.n_iter_ == model.validation_loss_.argmin() + 1 < 600
    assert len(model.trees_) == model.n_iter_
    assert loss_of(model, held) < 1.03 * loss_of(fit_locally(clone(model), seen), held)


def test_no_row_reads_its_own_target_in_a_target_encoding(monkeypatch):
    rng, fit_encodings, seen = np.random.default_rng(0), _boosting.fit_target_encodings, []
    frame = pd.DataFrame({"id": pd.Categorical(rng.integers(0, 300, 1200))})

    def fit_and_record(parts, *others):
        tables, derive = fit_encodings(parts, *others)
        seen.append(BinMapper(*every_edge).transform(derive(parts.parts[0])))
        return tables, derive

    every_edge = (
        np.array([0, 0, 254]),
        np.linspace(0, 1, 254),
        np.zeros(254, "i2"),
        np.zeros(2, "u1"),
    )
    monkeypatch.setattr(_boosting, "fit_target_encodings", fit_and_record)
    labels = rng.integers(0, 2, 1200)
    for flipped in range(-1, 8):
        InProcessFrame([frame.assign(y=labels ^ (np.arange(1200) == flipped))]).fit(
            ft.GradientBoostingClassifier(n_estimators=1, random_state=0)
        )
    changed = np.array([(bins != seen[0]).any(axis=0) for bins in seen[1:]])
    assert changed.any()
    assert not changed.diagonal().any()


def test_a_pair_of_too_many_keys_gets_no_target_encoding(monkeypatch):
    monkeypatch.setattr(_target_encoding, "MAX_CATEGORIES", 100)
    frame = raw_table(1000, "two").assign(shop=pd.Categorical(np.arange(1000) % 50))
    model = ft.GradientBoostingClassifier(n_estimators=2, target_statistics=True)
    assert InProcessFrame(split_unevenly(frame)).fit(model)._schema.derived.sources.tolist() == [
        [7, -1],
        [2, -1],
    ]


def test_the_schema_is_that_of_the_whole_frame_though_the_sample_is_small(monkeypatch):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 200)
    rows = np.arange(3000)
    frame = pd.DataFrame(
        {
            "seldom in the sample": [f"u{i % 900}" for i in rows],
            "id": [f"row {i}" for i in rows],
            "with blanks": np.array(["x", " ", "y"])[rows % 3],
            "numbers as text": (rows % 7).astype(str),
            "ordered": pd.Categorical.from_codes(rows % 2, ["low", "high", "unused"]),
            "y": rows % 2,
        }
    )
    frame.loc[5, "with blanks"] = "once"
    with pytest.warns(ft.IgnoredColumnsWarning, match="repeat: 'id'"):
        model = InProcessFrame(split_unevenly(frame)).fit(ft.DecisionTreeClassifier(max_depth=1))
    with pytest.warns(ft.IgnoredColumnsWarning):
        assert model._schema == fit_locally(clone(model), frame)._schema


def test_partitions_may_disagree_on_dtypes():
    one = pd.DataFrame({"x": [1, 2], "c": pd.Categorical([30, 10]), "y": [0, 1]})
    other = pd.DataFrame({"x": [None, 3.5], "c": pd.Categorical([20, 10]), "y": [2.0, 1.0]})
    model = InProcessFrame([one, other]).fit(ft.DecisionTreeClassifier())
    assert model._schema.features[1].categories == [10, 20, 30]
    assert model.predict(pd.concat([one, other])).tolist() == [0, 1, 2, 1]


def test_large_integers_stay_exact_when_partitions_disagree_on_dtypes():
    ids = 2**60 + np.arange(4)
    frames = [
        pd.DataFrame(
            {"c": pd.Categorical.from_codes([-1, 0, 1], ids[i : i + 2]), "y": [9, i, i + 1]}
        )
        for i in (0, 2)
    ]
    frames[0]["n"], frames[1]["n"] = pd.array(ids[:3], "Int64"), np.nan
    model = InProcessFrame(frames).fit(ft.DecisionTreeRegressor())
    assert model._schema.features[0].categories == ids.tolist()
    assert model.predict(frames[1]).tolist() == [9, 2, 3]
    InProcessFrame([frame[["n", "y"]] for frame in frames]).fit(model)
    assert model.predict({"n": ids[:3]}).tolist() == [9, 0, 1]


@pytest.mark.parametrize(("usual", "rare"), [(None, "fraud"), (False, True), (0.0, np.nan)])
def test_a_column_that_varies_only_outside_the_sample_is_learned_from(monkeypatch, usual, rare):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 10)
    y = np.arange(5000) % 1000 == 0
    frame = pd.DataFrame({"x": np.arange(5000) % 7, "flag": np.where(y, rare, usual), "y": y})
    assert (
        InProcessFrame(split_unevenly(frame)).fit(ft.DecisionTreeClassifier()).score(frame, y) == 1
    )


def test_the_range_of_the_target_is_checked_over_the_whole_frame():
    tiny = pd.DataFrame({"x": [0, 1], "y": [0, 1e-200]})
    model = InProcessFrame([tiny, tiny.assign(x=2, y=1)]).fit(ft.DecisionTreeRegressor(max_depth=1))
    assert model.predict({"x": 2}) == 1
    with pytest.raises(ValueError, match="y varies by less than"):
        InProcessFrame([tiny, tiny]).fit(model)


def test_a_key_depends_on_the_features_alone_unless_rows_repeat():
    frame, roles = (
        raw_table(500, "two", steps=1e6),
        ColumnRoles(["a", "b", "city"], ["y"], None, True),
    )
    keys = roles.keys(frame)
    assert_array_equal(roles.keys(frame[::-3].astype({"city": "category"})), keys[::-3])
    assert len(set(roles.keys(pd.concat([frame, frame[:9]])))) == 509


def test_the_model_is_an_ordinary_one(tmp_path):
    frame = raw_table(2000, "three", n_cities=300)
    for model in ft.RandomForestClassifier(3), ft.GradientBoostingClassifier(n_estimators=3):
        InProcessFrame(split_unevenly(frame)).fit(model).save(tmp_path / "model.ftree")
        for other in ft.load(tmp_path / "model.ftree"), pickle.loads(pickle.dumps(model)):
            assert_array_equal(other.predict_proba(frame), model.predict_proba(frame))
        assert model.shap_values(frame[:2]).shape == (2, 7, 3)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (ft.DecisionTreeClassifier(splitter="random"), "splitter"),
        (ft.DecisionTreeClassifier(ccp_alpha="cv"), "ccp_alpha"),
        (ft.RandomForestClassifier(shrinkage="cv"), "shrinkage"),
        (ft.DecisionTreeClassifier(max_leaf_nodes=8), "max_leaf_nodes"),
        (ft.DecisionTreeRegressor(monotonic_cst=np.array([1, 0])), "monotonic_cst"),
        (ft.DecisionTreeRegressor(criterion="absolute_error"), "criterion"),
        (ft.RandomForestRegressor(keep_targets=True), "keep_targets"),
        (ft.RandomForestClassifier(oob_score=True), "oob_score"),
        (ft.RandomForestClassifier(class_weight="balanced_subsample"), "class_weight"),
        (ft.GradientBoostingClassifier(warm_start=True), "warm_start"),
        (ft.GradientBoostingRegressor(loss="quantile"), "loss"),
        (ft.GradientBoostingRegressor(loss=max), "loss"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(model, name):
    with pytest.raises(ValueError, match=f"^{name}=.* cannot be used in a distributed fit"):
        _api._check_supported(model)


@pytest.mark.parametrize("max_work", [0, 1 << 60], ids=["in passes", "on one worker"])
@pytest.mark.parametrize("family", ["GradientBoosting", "RandomForest"])
def test_a_distributed_fit_has_no_intervals_even_after_a_local_one(family, max_work, monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", max_work)
    options = {"early_stopping": True} if family == "GradientBoosting" else {}
    frame, model = raw_table(400, "values"), model_for(family, "values", n_estimators=5, **options)
    assert fit_locally(model, frame).predict_interval(frame, 0.5).shape == (400, 2)
    with pytest.raises(ValueError, match="a distributed fit"):
        InProcessFrame(split_unevenly(frame)).fit(model).predict_interval(frame, 0.5)


def test_other_models_and_frames_are_refused():
    with pytest.raises(ValueError, match="n_jobs"):
        ft.distributed.fit(ft.DecisionTreeClassifier(n_jobs=0), None, "y")
    with pytest.raises(TypeError, match="got ExtraTreesClassifier"):
        ft.distributed.fit(ft.ExtraTreesClassifier(), None, "y")
    with pytest.raises(TypeError, match="Dask or Spark DataFrame; got pandas's DataFrame"):
        ft.distributed.fit(ft.DecisionTreeClassifier(), raw_table(9, "two"), "y")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("y", None, "column 'y': y is missing"),
        ("y", "much", "column 'y': y must hold numbers"),
        ("y", -1, "needs column 'y' to be at least 0"),
        ("w", -1, "column 'w': sample_weight is negative"),
        ("w", np.inf, "infinite"),
        ("b", "n/k", "column 'b'"),
        ("b", {}, "column 'b' holds something that is not a single value"),
    ],
)
def test_one_bad_cell_is_named_and_the_model_is_left_as_it_was(monkeypatch, column, value, message):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 20)
    frame = raw_table(400, "values").assign(y=1.5, w=1.0)
    corrupted = frame.astype({column: object})
    corrupted.at[7, column] = value
    model = ft.GradientBoostingRegressor(loss="poisson", n_estimators=1)
    with pytest.raises(ValueError, match=message):
        InProcessFrame([frame, corrupted]).fit(model, "w")
    assert not model.__sklearn_is_fitted__()


def test_frames_with_nothing_to_learn_from_and_those_beyond_the_limits_are_refused(monkeypatch):
    frame, model = raw_table(300, "two"), ft.DecisionTreeClassifier()
    with pytest.raises(ValueError, match="no rows"):
        InProcessFrame([frame[:0]]).fit(model)
    with pytest.raises(ValueError, match="weight of zero"):
        InProcessFrame([frame.assign(w=0)]).fit(model, "w")
    with pytest.raises(ValueError, match="sample_weight must name a column of the frame; got 'W'"):
        InProcessFrame([frame]).fit(model, "W")
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 200)
    monkeypatch.setattr(_schema_inference, "MAX_CATEGORIES", 30)
    with pytest.raises(ValueError, match="column 'city' has over 30 categories"):
        InProcessFrame([frame]).fit(model)
    monkeypatch.setattr(_schema_inference, "MAX_PARTITION_ROWS", 299)
    with pytest.raises(ValueError, match="repartition"):
        InProcessFrame([frame]).fit(model)


def test_a_machine_that_keeps_too_few_histograms_grows_the_trees_of_a_driver_that_keeps_all():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(700, 300))).add_prefix("x")  # 0.6 MB for each leaf
    model = ft.GradientBoostingRegressor(n_estimators=1, max_leaf_nodes=120, min_samples_leaf=3)
    assert_as_on_one_machine(model, frame.assign(y=rng.normal(size=700)))
    assert model.trees_[0].n_leaves == 120


@pytest.mark.parametrize("family", ["GradientBoosting", "DecisionTree"])
def test_values_that_the_sample_misses_are_found(monkeypatch, family):
    monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 10_000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"far": rng.random(100_000), "few": rng.integers(0, 2, 100_000)})
    frame = frame.assign(kind=rng.choice(["a", "b"], len(frame)), y=0.0)
    for name, value in {"far": 99, "few": 2, "kind": "c"}.items():
        frame.loc[rng.choice(len(frame), 6), [name, "y"]] = value, 100
    params = {"n_estimators": 4, "learning_rate": 1} if family == "GradientBoosting" else {}
    model = InProcessFrame(split_unevenly(frame)).fit(
        model_for(family, "values", min_samples_leaf=5, **params)
    )
    assert_allclose(model.predict(frame), frame["y"], atol=1)


@pytest.mark.parametrize("ratio", [9, 1e9])
def test_boosting_learns_from_the_rest_beside_one_heavy_row(ratio):
    frame = raw_table(2000, "two", steps=1e4).assign(w=np.r_[2000 * ratio, np.ones(1999)])
    model = ft.GradientBoostingClassifier(n_estimators=20)
    expected = fit_locally(clone(model), frame, "w")
    assert loss_of(InProcessFrame(split_unevenly(frame)).fit(model, "w"), frame) < 1.02 * loss_of(
        expected, frame
    )


def test_an_outlier_that_is_most_of_the_total_inflates_no_gamma_model():
    frame = raw_table(1000, "values")
    frame["y"] = np.r_[1e5, np.exp(frame["y"][1:])]
    model = ft.GradientBoostingRegressor(loss="gamma", n_estimators=60)
    predicted = InProcessFrame(split_unevenly(frame)).fit(model).predict(frame)
    assert np.median(predicted / frame["y"]) < 2


def test_default_boosting_under_a_log_link_reproduces_the_total():
    frame = raw_table(2000, "values")
    frame["y"] = np.exp(frame["y"]) * (np.arange(2000) % 20 == 0)
    model = ft.GradientBoostingRegressor(loss="tweedie", random_state=0)
    predicted = InProcessFrame(split_unevenly(frame)).fit(model, "w").predict(frame)
    assert frame["w"] @ predicted == pytest.approx(frame["w"] @ frame["y"], rel=1e-3)


@pytest.mark.parametrize("max_work", [0, 10**9], ids=["passes", "one worker"])
def test_default_boosting_of_a_wide_table(max_work, monkeypatch):
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", max_work)
    X = np.random.default_rng(0).integers(0, 4, (400, 300)).astype(float)
    X[:, 20:290] = 0  # which are dropped, so fewer are left than screening would select
    frame = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 3] + X[:, 295])
    model = ft.GradientBoostingRegressor(learning_rate=0.5, tol=0.01, n_iter_no_change=3)
    model = InProcessFrame(split_unevenly(frame[:200])).fit(model)
    assert loss_of(model, frame[200:]) < 0.2 * frame["y"].std()


def test_a_partition_that_is_built_in_blocks_gives_the_model_of_one_machine():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 20, (140_000, 18), np.uint8)).add_prefix("x")
    frame["y"] = frame.sum(axis=1) + rng.normal(size=len(frame))
    model = ft.GradientBoostingRegressor(n_estimators=2, max_leaf_nodes=70)
    assert_same_model(InProcessFrame([frame]).fit(clone(model)), fit_locally(model, frame))


def test_a_job_of_a_finished_round_is_refused_and_changes_nothing(monkeypatch):
    report, first_job, refusals = _boosting_worker.BoostingPartition.report, [], []

    def report_after_a_late_job(part, batch, splits):
        if not first_job:
            first_job.extend(pickled_copy((batch, splits)))
        if batch.recent.end:
            with pytest.raises(RuntimeError, match="not those of round 0") as refusal:
                report(part, *first_job)
            refusals.append(refusal)
        return report(part, batch, splits)

    monkeypatch.setattr(_boosting_worker.BoostingPartition, "report", report_after_a_late_job)
    frame, model = (
        raw_table(1000, "two").drop(columns="w"),
        ft.GradientBoostingClassifier(n_estimators=3),
    )
    assert_same_model(InProcessFrame([frame]).fit(clone(model)), fit_locally(model, frame))
    assert refusals
