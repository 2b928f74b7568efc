"""Distributed boosting keeps groups, copies and neighbours together, as one machine does."""

from collections import Counter
from operator import add

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold

import fasttree as ft
from fasttree._estimators.boosting import base
from fasttree.distributed import _api, _boosting, _dependence, _schema_inference, _validation
from fasttree.distributed._columns import ColumnRoles
from helpers.partitioned import InProcessFrame, assert_same_model, fit_locally

QUICK = {"learning_rate": 0.2, "n_iter_no_change": 10}


def partitioned(frame, n=3):
    return InProcessFrame([frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), n)])


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def people(n_people, n_rows_each, drift=0.0, seed=0):
    """Adjacent rows share a noisy target, and columns that identify the person."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(n_people), n_rows_each)
    traits = rng.normal(size=(n_people, 5))
    y = traits[:, 0] + 1.2 * rng.normal(size=n_people) > 0
    X = traits[person] + drift * rng.normal(size=(len(person), 5))
    return pd.DataFrame(X).add_prefix("x").assign(y=y[person], person=person)


def log_loss(model, frame):
    return ft.metrics.log_loss(frame["y"], model.predict_proba(frame))


@pytest.fixture(params=["whole", "sampled"])
def sample(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(_schema_inference, "MAX_ROWS_FOR_BINNING", 500)
        monkeypatch.setattr(_validation, "MAX_SAMPLED_ROWS", 500)
        monkeypatch.setattr(_validation, "_MIN_SAMPLED_PER_CLASS", 30)


@pytest.fixture
def prepared(monkeypatch):
    """Fits a round, and gives the first four fields of the workers' `LossRows`, joined."""

    def fit(frame, model=None, weight=None, groups=None, **params):
        seen, train = [], _boosting.train_on_one_worker

        def record_and_train(parts, *args):
            seen.extend(part.rows[:4] for part in parts.parts if part is not None)
            return train(parts, *args)

        monkeypatch.setattr(_boosting, "train_on_one_worker", record_and_train)
        model = model or ft.GradientBoostingRegressor(n_estimators=1, early_stopping=True)
        partitioned(frame).fit(model.set_params(**params), weight, groups)
        return [np.concatenate(arrays, axis=-1) for arrays in zip(*seen, strict=True)]

    return fit


@pytest.mark.parametrize(
    ("frame", "method", "in_passes"),
    [
        (shuffled(people(800, 2)), "random", True),
        (pd.concat([people(800, 1)] * 2), "random", False),
        (people(250, 8, drift=0.02), "blocks", True),
        (people(250, 8, drift=0.02), "blocks", False),
        (people(2000, 1).sort_values("y"), "random", False),
    ],
    ids=["shuffled copies", "table twice", "people in passes", "people", "sorted by class"],
)
def test_dependent_rows_cost_no_more_than_on_one_machine(
    monkeypatch, sample, frame, method, in_passes
):
    if in_passes:
        monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    monkeypatch.setattr(base, "runs_pilots", lambda *_: False)  # as on a cluster
    frame, new = frame.drop(columns="person"), people(4000, 1, seed=1)
    model = partitioned(frame).fit(ft.GradientBoostingClassifier(**QUICK))
    expected = fit_locally(clone(model), frame)
    assert model.validation_ == expected.validation_ == method
    assert len(model.trees_) / model.n_iter_ == len(expected.trees_) / expected.n_iter_
    assert log_loss(model, new) < min(1.06 * log_loss(expected, new), np.log(2))


def test_passes_and_one_worker_weigh_both_validation_losses_alike(monkeypatch):
    frame = people(150, 8, drift=0.02).drop(columns="person")
    expected = partitioned(frame).fit(ft.GradientBoostingClassifier(subsample=1, **QUICK))
    monkeypatch.setattr(_boosting, "MAX_WORK_FOR_ONE_WORKER", 0)
    assert_same_model(partitioned(frame, 5).fit(clone(expected)), expected)
    assert expected.trees_[0].n_samples[0] == len(frame)  # the final models fit all the rows


@pytest.mark.parametrize("validation", ["auto", "random", "blocks", "last"])
def test_no_group_is_divided_wherever_its_rows_lie(sample, prepared, validation):
    frame = shuffled(people(400, 5, drift=1)).assign(y=lambda frame: frame["person"] * 1.0)
    person, _, held_out, _ = prepared(frame, groups="person", validation=validation)
    fractions = pd.Series(held_out[0]).groupby(person).mean()
    assert set(fractions) == {0, 1}
    assert 0.05 < fractions.mean() < 0.16


@pytest.mark.parametrize("validation", ["auto", "blocks"])
def test_groups_are_no_feature_and_partitions_do_not_change_the_model(validation):
    frame = shuffled(people(200, 5, drift=0.1))
    frame["town"] = pd.Categorical(frame["person"] % 50)
    model = ft.GradientBoostingClassifier(validation=validation, **QUICK)
    partitioned(frame, 1).fit(model, groups="person")
    assert_same_model(partitioned(frame, 4).fit(clone(model), groups="person"), model)
    tree = partitioned(frame).fit(ft.DecisionTreeClassifier(max_depth=1), groups="person")
    assert "person" not in [*model.feature_names_in_, *tree.feature_names_in_]


def test_a_group_has_one_key_in_every_dtype():
    def keys(values, dtype=None):
        return roles.group_keys(pd.DataFrame({"g": pd.Series(values, dtype=dtype)})).tolist()

    roles, large = ColumnRoles([], "y", None, False, "g"), [2**60, 2**60 + 1]
    for dtype in "Int32", object, "category":
        assert keys([0, 7, None], dtype) == keys([-0.0, 7.0, np.nan])
    assert keys(["a", "b", None], "category") == keys(["a", "b", None])
    assert keys(large, object) == keys(large)
    assert len({*keys(large), *keys(["a", "b", None]), *keys([0, 7])}) == 7


def test_rows_are_held_out_as_validation_says(sample, prepared):
    frame = people(2000, 1).drop(columns="person").assign(y=np.arange(2000.0))
    n_runs = {}
    for validation in "random", "blocks", "last":
        model = ft.GradientBoostingRegressor(n_estimators=1)
        row, _, held_out, _ = prepared(frame, model, validation=validation)
        held = np.sort(row[held_out[0] > 0])
        n_runs[validation] = 1 + np.count_nonzero(np.diff(held) > 1)
        assert model.validation_ == validation
        assert 150 < len(held) < 250
    assert n_runs["random"] > 150
    assert (n_runs["blocks"], n_runs["last"], held[-1]) == (10, 1, 1999)
    assert partitioned(frame).fit(model.set_params(validation="auto")).validation_ is None


def test_a_rare_class_has_its_fraction_of_the_held_out_rows(sample, prepared):
    frame = people(4000, 1).drop(columns="person").assign(y=np.arange(4000) % 200 == 7)
    y, _, held_out, _ = prepared(frame, ft.GradientBoostingClassifier(**QUICK))
    assert_array_equal(held_out[:, y == 1].sum(axis=1), [4, 4, 4, 0])  # the last model is kept


def test_heavy_rows_do_not_decide_the_stop(sample, prepared):
    frame = people(3000, 1).drop(columns="person").assign(y=lambda frame: frame["x0"])
    frame["w"] = np.where(np.arange(3000) % 100, 1, 1e4)
    _, weights, held_out, validation_weights = prepared(frame, weight="w", validation_fraction=0.5)
    assert weights[held_out[0] > 0].max() > 0.02 * weights.sum()
    assert 0 < validation_weights.max() < 0.01 * validation_weights.sum()


def test_copies_count_once_in_one_validation_loss_and_a_common_row_is_no_copy(prepared):
    frame = people(600, 3).assign(y=lambda frame: frame.pop("person") * 1.0)
    zeros = (frame[:300] * 0).assign(y=-1.0 - np.arange(300) % 7)
    y, _, held_out, validation_weights = prepared(shuffled(pd.concat([frame, zeros])))
    is_held = held_out[0] > 0
    assert set(Counter(y[is_held & (y >= 0)]).values()) == {3}
    assert 15 < np.count_nonzero(is_held & (y < 0)) < 50
    assert validation_weights[0, 0, is_held] == pytest.approx(np.where(y < 0, 1, 1 / 3)[is_held])
    assert_array_equal(validation_weights[0, 1], is_held)


def test_near_copies_stay_together(prepared):
    frame = people(600, 3, drift=1e-4).assign(y=lambda frame: frame.pop("person") * 1.0)
    person, _, held_out, _ = prepared(shuffled(frame))
    assert set(Counter(person[held_out[0] > 0]).values()) == {3}


def test_a_table_of_few_distinct_rows_that_is_there_three_times_has_sets_of_three(prepared):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 4, (1500, 4)), columns=["a", "b", "c", "y"])
    y, _, held_out, validation_weights = prepared(pd.concat([frame] * 3))
    assert_array_equal(np.bincount(y.astype(int), held_out[0]) % 3, 0)
    assert validation_weights[0, 0, held_out[0] > 0] == pytest.approx(1 / 3)


@pytest.mark.parametrize("groups", [None, "person"])
def test_target_encodings_count_a_group_or_a_set_of_copies_once(sample, groups):
    frame = people(600, 4, drift=bool(groups))
    shops = np.repeat(np.arange(240), np.tile([1, 2, 3, 4], 60))  # by person
    frame = shuffled(frame.assign(shop=pd.Categorical(shops[frame["person"]])))
    model = ft.GradientBoostingClassifier(n_estimators=1, target_statistics=True)
    partitioned(frame if groups else frame.drop(columns="person")).fit(model, groups=groups)
    assert Counter(model._schema.derived.values[1:, 0]) == {3: 60, 4: 60}


def test_a_group_lies_in_one_half_of_each_target_encoding(monkeypatch):
    fit_encodings, cells = _boosting.fit_target_encodings, []

    def halves_by_person(summer, part):
        return [*zip(part.y, next(summer.locate(part, [0]))[2], strict=True)]

    def fit_and_record(parts, summer, *others):
        cells.append(set(add(*(halves_by_person(summer, part) for part in parts.parts))))
        return fit_encodings(parts, summer, *others)

    monkeypatch.setattr(_boosting, "fit_target_encodings", fit_and_record)
    frame = shuffled(people(300, 4, drift=1)).assign(y=lambda frame: frame["person"] * 1.0)
    frame["town"] = pd.Categorical(frame["person"] % 50)
    for validation in "random", "blocks":
        model = ft.GradientBoostingRegressor(n_estimators=1, target_statistics=True)
        partitioned(frame, 2).fit(model.set_params(validation=validation), groups="person")
        assert len(cells[-1]) == 300
        assert 60 < sum(int(half) for _, half in cells[-1]) < 240


@pytest.mark.parametrize("n_groups", [1, 2, 3])
def test_a_few_groups_make_a_model(n_groups):
    frame = people(600, 1).assign(person=np.arange(600) % n_groups)
    model = partitioned(frame).fit(ft.GradientBoostingClassifier(**QUICK), groups="person")
    assert log_loss(model, people(4000, 1, seed=1)) < 0.62


def test_what_cannot_be_divided_is_refused_by_name(monkeypatch):
    frame, model = people(20, 20), ft.GradientBoostingClassifier()
    with pytest.raises(ValueError, match=r"^validation=KFold\(...\) cannot be used"):
        _api._check_supported(ft.GradientBoostingClassifier(validation=KFold()))
    with pytest.raises(ValueError, match="validation must be"):
        partitioned(frame).fit(ft.GradientBoostingClassifier(validation="first"))
    with pytest.raises(ValueError, match="groups must name a column of the frame; got a Series"):
        partitioned(frame).fit(model, groups=frame["person"])
    monkeypatch.setattr(_dependence, "MAX_PARTITION_ROWS", 100)
    with pytest.raises(ValueError, match="use smaller groups"):
        partitioned(frame).fit(model, groups="person")
