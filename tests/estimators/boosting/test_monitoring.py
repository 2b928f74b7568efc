"""Stopping on a metric, `tol`, several validation sets and callbacks."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics as sk
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold

import fasttree as ft
from fasttree._estimators.boosting import train
from fasttree.metrics._registry import LISTWISE_METRICS, METRICS

Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor
ALL_ROUNDS = {"n_estimators": 8, "early_stopping": False}


def problem(n_classes=0, seed=0, n_rows=300):
    """Positive targets, or labels that are text."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    y = np.exp((X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows)) / 3)
    if n_classes:
        edges = np.quantile(y, np.arange(1, n_classes) / n_classes)
        y = np.array(list("abc"))[np.digitize(y, edges)]
    X[::7, 1] = np.nan
    return X, y


def weights(n_rows=300):
    return np.random.default_rng(5).integers(0, 4, n_rows).astype(float)


def squared_error(y, scores):
    return scores - y, np.ones_like(y)


def negative_mae(y, predicted, sample_weight=None):
    return -np.average(np.abs(y - predicted), weights=sample_weight)


def stop_at_five(info):
    return info.round == 5


def assert_same_history(actual, expected):
    assert [list(each) for each in actual] == [list(each) for each in expected]
    for own, other in zip(actual, expected, strict=True):
        assert_array_equal(list(own.values()), list(other.values()))


@pytest.mark.parametrize("name", [n for n, m in METRICS.items() if m.task not in LISTWISE_METRICS])
def test_each_metric_is_that_of_the_staged_predictions_and_its_best_round_is_kept(name):
    metric = METRICS[name]
    for n_classes in (0,) if metric.task == "regression" else (2, 3):
        (X, y), (X_val, y_val) = problem(n_classes), problem(n_classes, 1)
        model = Classifier() if n_classes else Regressor(loss="poisson")
        model.set_params(n_estimators=15, learning_rate=0.5, scoring=name, early_stopping=False)
        fit = partial(model.fit, X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights())
        is_proba = metric.takes == "probabilities"
        stages = (fit().staged_predict_proba if is_proba else fit().staged_predict)(X_val)
        expected = [getattr(ft.metrics, name)(y_val, p, sample_weight=weights()) for p in stages]
        assert_allclose(model.validation_history_[0][name], expected, rtol=1e-9)
        model.set_params(early_stopping=True)
        best = min(expected) if metric.is_loss else max(expected)
        assert expected[fit().n_iter_ - 1] == pytest.approx(best)


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        *((name, 2) for name in ("neg_log_loss", "neg_brier_score", "roc_auc", "accuracy")),
        *((name, 3) for name in ("roc_auc_ovr", "f1_macro", "precision_macro", "recall_macro")),
        *((f"neg_mean_{name}_error", 0) for name in ("squared", "absolute", "absolute_percentage")),
        *((f"neg_mean_{name}_deviance", 0) for name in ("poisson", "gamma")),
        ("neg_root_mean_squared_error", 0),
    ],
)
def test_scikit_learns_names_equal_its_scorers(name, n_classes):
    (X, y), (X_val, y_val) = problem(n_classes), problem(n_classes, 1)
    if n_classes == 2:
        y, y_val = (y == "b").astype(int), (y_val == "b").astype(int)
    model = (Classifier if n_classes else Regressor)(n_estimators=6, learning_rate=0.6)
    by_name, by_scorer = (
        clone(model).set_params(scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)
        for scoring in (name, sk.get_scorer(name))
    )
    history = by_name.validation_history_[0][name]
    assert_allclose(history, by_scorer.validation_history_[0]["score"])
    assert by_name.n_iter_ == by_scorer.n_iter_
    assert history.max() == pytest.approx(sk.get_scorer(name)(by_name, X_val, y_val))


@pytest.mark.parametrize(
    ("scoring", "key", "expected"),
    [
        (None, "accuracy", sk.get_scorer("accuracy")),
        (ft.metrics.roc_auc, "roc_auc", sk.get_scorer("roc_auc")),
        (sk.roc_auc_score, "score", sk.get_scorer("roc_auc")),
        (lambda model, X, y: model.score(X, y), "score", sk.get_scorer("accuracy")),
        (partial(ft.metrics.f1, positive="a"), "f1", sk.make_scorer(sk.f1_score, pos_label="a")),
    ],
)
def test_functions(scoring, key, expected):
    (X, y), (X_val, y_val) = problem(2), problem(2, 1)
    model = Classifier(n_estimators=6, scoring=scoring).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.validation_history_[0][key].max() == pytest.approx(expected(model, X_val, y_val))


def test_a_function_that_returns_an_error_gets_a_warning():
    with pytest.warns(UserWarning, match="negate a function"):
        Regressor(n_estimators=9, scoring=lambda y, p: -negative_mae(y, p)).fit(*problem())


@pytest.mark.parametrize("validation", ["random", "blocks", "last", KFold(3)])
@pytest.mark.parametrize("groups", [None, np.arange(300) // 10])
def test_held_out_rows_are_scored_by_their_own_models(validation, groups, recwarn):
    """The core computes the loss, so the same metric has to agree with it."""
    model = Classifier(learning_rate=0.4, n_iter_no_change=3, validation=validation)
    by_loss = clone(model).fit(*problem(3), weights(), groups=groups)
    model.set_params(scoring="log_loss").fit(*problem(3), weights(), groups=groups)
    assert_allclose(model.validation_history_[0]["log_loss"], by_loss.validation_loss_, rtol=1e-5)
    assert model.n_iter_ == by_loss.n_iter_


def test_blocks_and_random_rows_are_combined_as_for_the_loss():
    X, y = problem(n_rows=1500)
    levels = np.repeat(np.random.default_rng(0).normal(size=(2, 30)), 50, axis=1)
    X[:, 3], y = levels[0], y + levels[1]
    by_loss = Regressor(learning_rate=0.2, n_iter_no_change=4).fit(X, y)
    model = clone(by_loss).set_params(scoring="neg_mean_squared_error").fit(X, y)
    assert model.validation_ == "blocks"
    assert model.n_iter_ == by_loss.n_iter_ > model.validation_loss_.argmin() + 1


def test_the_loss_breaks_ties_while_a_metric_stays_level():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    model = Classifier(n_estimators=100, learning_rate=0.02, n_iter_no_change=3, scoring="f1")
    f1 = model.fit(X, X[:, 0] > 1.3).validation_history_[0]["f1"]
    assert not f1[:5].any()
    assert f1[model.n_iter_ - 1] > 0.9


@pytest.mark.parametrize("scoring", ["loss", "r2"])
@pytest.mark.parametrize("tol", [0, 1e-4, 1e-3, 1e-2, 10])
def test_tol_follows_scikit_learns_rule(scoring, tol):
    (X, y), (X_val, y_val) = problem(), problem(seed=1)
    model = Regressor(n_estimators=200, scoring=scoring, tol=tol, n_iter_no_change=4)
    values = model.fit(X, y, X_val=X_val, y_val=y_val).validation_history_[0][scoring]
    scores = -values if scoring == "loss" else values
    theirs = HistGradientBoostingRegressor(tol=tol, n_iter_no_change=4)
    stops = [theirs._should_stop(scores[:n]) for n in range(1, len(scores) + 1)]
    assert stops.index(True) == len(scores) - 1
    assert model.n_iter_ == scores.argmax() + 1


@pytest.mark.parametrize(
    "loss", ["squared_error", "quantile", "huber", "poisson", "gamma", squared_error, "log_loss"]
)
def test_each_set_has_the_history_that_it_has_alone_and_the_first_decides(loss):
    n_classes = 3 * (loss == "log_loss")
    X, y = problem(n_classes)
    X_val, y_val = zip(*(problem(n_classes, i, 250 * i) for i in (1, 2, 3)), strict=True)
    weight = [None, weights(500), None]
    model = (Classifier if n_classes else Regressor)(loss=loss, **ALL_ROUNDS)
    model.set_params(scoring="roc_auc" if n_classes else "mae")
    history = model.fit(
        X, y, X_val=X_val, y_val=y_val, sample_weight_val=weight
    ).validation_history_
    assert len(history) == 3
    for i, own in enumerate(history):
        model.fit(X, y, X_val=X_val[i], y_val=y_val[i], sample_weight_val=weight[i])
        assert_allclose([*own.values()], [*model.validation_history_[0].values()], rtol=1e-5)
    model.set_params(n_estimators=99, early_stopping=True, n_iter_no_change=2, learning_rate=0.5)
    alone = clone(model).fit(X, y, X_val=X_val[0], y_val=y_val[0])
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == alone.n_iter_ < 99
    assert_array_equal(model.predict(X), alone.predict(X))
    assert_array_equal(model.shap_values(X[:5]), alone.shap_values(X[:5]))


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: list(frame.to_numpy()),
        lambda frame: sparse.csr_array(frame.to_numpy()),
    ],
)
def test_a_list_of_rows_is_one_set(convert):
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcd"))
    fit = partial(Regressor(**ALL_ROUNDS).fit, convert(frame), y)
    table, targets = convert(frame[:2]), y[:2].tolist()
    (expected,) = fit(X_val=table, y_val=targets).validation_history_
    column = [[value] for value in targets]
    assert_same_history(fit(X_val=table, y_val=column).validation_history_, [expected])
    assert_same_history(fit(X_val=[table], y_val=[targets]).validation_history_, [expected])
    assert len(fit(X_val=[table] * 2, y_val=[targets] * 2).validation_history_) == 2


def test_several_sets_with_target_encodings():
    X, y = problem(n_rows=900)
    frame = pd.DataFrame({"x": X[:, 1], "kind": (X[:, 0] * 20).astype(int).astype(str)})
    model = Regressor(target_statistics=True, scoring="rmse", **ALL_ROUNDS)
    sets = [slice(600, 700), slice(700, None)]
    model.fit(frame[:600], y[:600], X_val=[frame[s] for s in sets], y_val=[y[s] for s in sets])
    for rows, history in zip(sets, model.validation_history_, strict=True):
        expected = ft.metrics.rmse(y[rows], model.predict(frame[rows]))
        assert_allclose([history["rmse"][-1], history["loss"][-1] ** 0.5], expected, rtol=1e-5)


@pytest.mark.parametrize("is_column", [False, True])
def test_each_set_is_scored_with_its_own_offsets(is_column):
    problems = [problem(seed=i, n_rows=300 + i) for i in range(3)]
    tables = [pd.DataFrame(X, columns=list("abcd")) for X, _ in problems]
    offsets, (y, *y_val) = [table["a"] / 3 for table in tables], [y for _, y in problems]
    given = {"offset": offsets[0], "offset_val": offsets[1:]}
    if is_column:
        tables = [table.assign(base=own) for table, own in zip(tables, offsets, strict=True)]
        given, offsets = {"offset": "base"}, [None] * 3
    model = Regressor(loss="poisson", scoring="poisson_deviance", **ALL_ROUNDS)
    model.fit(tables[0], y, X_val=tables[1:], y_val=y_val, **given)
    for i, history in enumerate(model.validation_history_, 1):
        stages = model.staged_predict(tables[i], offset=offsets[i])
        expected = [sk.mean_poisson_deviance(y_val[i - 1], stage) for stage in stages]
        assert_allclose([*history.values()], [expected] * 2, rtol=1e-4)


@pytest.mark.parametrize("scoring", ["loss", "roc_auc"])
def test_callbacks_see_every_round_and_change_nothing(scoring, monkeypatch):
    X, y = problem(2, n_rows=3000)
    seen, plain = [], Classifier(scoring=scoring, learning_rate=0.5, n_iter_no_change=3, n_jobs=1)
    model = clone(plain).set_params(callbacks=[seen.append], n_jobs=2).fit(X, y)
    monkeypatch.setattr(train, "_SECONDS_PER_BATCH", 1e3)
    assert_array_equal(model.predict_proba(X), plain.fit(X, y).predict_proba(X))
    assert [info.round for info in seen] == list(range(1, model.n_iter_ + 4))
    assert_array_equal([info.train_loss for info in seen], plain.train_loss_)
    for name, values in plain.validation_history_[0].items():
        assert_array_equal([info.validation[0][name] for info in seen], values)


def test_rounds_run_in_batches_unless_they_are_watched(monkeypatch):
    sizes, advance = [], train.LocalBoosters.advance
    monkeypatch.setattr(train, "_SECONDS_PER_BATCH", 1e3)
    monkeypatch.setattr(
        train.LocalBoosters, "advance", lambda b, x: (sizes.append(x.shape[1]), advance(b, x))
    )
    Regressor(n_estimators=20, callbacks=[]).fit(*problem())
    assert sizes == [1, 16, 3]


def test_a_true_result_stops_the_fit():
    (X, y), seen = problem(), []
    model = Regressor(n_estimators=50, callbacks=[stop_at_five, seen.append]).fit(X, y)
    assert_array_equal(model.predict(X), Regressor(n_estimators=5).fit(X, y).predict(X))
    assert (len(seen), seen[-1].validation, model.validation_history_) == (5, [], [])
    model.fit(X, y, X_val=X, y_val=-y + 2)  # with early stopping, the best round so far is kept
    assert (model.n_iter_, len(model.train_loss_)) == (1, 5)


@pytest.mark.parametrize("error", [RuntimeError("pruned"), StopIteration(), SystemExit()])
@pytest.mark.parametrize("warm_start", [False, True])
def test_a_callback_that_raises_leaves_the_earlier_model(error, warm_start):
    def fail(info):
        if info.round == 6:
            raise error

    X, y = problem()
    model = Regressor(n_estimators=3, callbacks=[fail], warm_start=warm_start).fit(X, y)
    before = model.predict(X)
    with pytest.raises(type(error)) as caught:
        model.set_params(n_estimators=9).fit(X, -y)
    assert caught.value is error
    assert_array_equal(model.predict(X), before)
    assert len(model.train_loss_) == 3


def test_ctrl_c_while_scoring_keeps_the_best_round_that_was_scored():
    scores = iter([1, 3, 2])

    def score(y, predicted):
        if (value := next(scores, None)) is None:
            raise KeyboardInterrupt
        return value

    model = Regressor(scoring=score)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*problem())
    assert model.n_iter_ == 2
    assert_array_equal(model.validation_history_[0]["score"], [1, 3, 2, np.nan])


def test_a_warm_start_goes_on_with_the_history():
    (X, y), (X_val, y_val), seen = problem(), problem(seed=1), []
    sets = {"X_val": [X_val, X], "y_val": [y_val, y]}
    whole = Regressor(scoring="mae", **ALL_ROUNDS).fit(X, y, **sets).validation_history_
    model = Regressor(n_estimators=3, early_stopping=False, warm_start=True)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    model.set_params(n_estimators=8, scoring="mae", callbacks=[seen.append]).fit(X, y, **sets)
    first, second = model.validation_history_
    assert [info.round for info in seen] == [4, 5, 6, 7, 8]
    assert pickle.loads(pickle.dumps(seen)) == seen
    assert b"_estimators" not in pickle.dumps(seen)  # so that the class can move
    assert_allclose(first["loss"], whole[0]["loss"], rtol=1e-5)
    assert_allclose(second["mae"], [*[np.nan] * 3, *whole[1]["mae"][3:]], rtol=1e-5)
    assert_array_equal(model.truncate(5).validation_history_[1]["mae"], second["mae"][:5])


def test_files_pickles_and_clones(tmp_path):
    X, y = problem()
    model = Regressor(n_estimators=9, scoring=negative_mae, callbacks=[stop_at_five], tol=1e-3)
    sets = {"X_val": [X, X[:9]], "y_val": [y, y[:9]], "sample_weight_val": [weights(), None]}
    model.fit(X, y, **sets).save(tmp_path / "model.ftree")
    loaded, unpickled = ft.load(tmp_path / "model.ftree"), pickle.loads(pickle.dumps(model))
    assert (loaded.scoring, loaded.callbacks, loaded.tol) == ("custom", None, 1e-3)
    assert (unpickled.scoring, unpickled.callbacks) == (negative_mae, [stop_at_five])
    for copy in (loaded, unpickled, clone(model).fit(X, y, **sets)):
        assert_array_equal(copy.predict(X), model.predict(X))
        assert_same_history(copy.validation_history_, model.validation_history_)
    model._history = model._history[:, :1]
    model.save(tmp_path / "damaged.ftree")
    with pytest.raises(ValueError, match="attributes are not those"):
        ft.load(tmp_path / "damaged.ftree")


X, y = problem(2)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"scoring": "auc"}, {}, "scoring must be .*'roc_auc'.*got 'auc'"),
        ({"scoring": "rmse"}, {}, "a metric of classification"),
        ({"scoring": "f1_macro"}, {}, "scoring must be"),
        ({"scoring": ["f1"]}, {}, "scoring must be"),
        ({"scoring": sk.log_loss}, {}, "greater_is_better=False"),
        ({"scoring": lambda y: 0}, {}, r"must take \(y, predicted\)"),
        ({"scoring": lambda y, p: p}, {}, "must return one number"),
        ({"scoring": lambda y, p: None}, {}, "must return one number"),
        ({"scoring": ft.metrics.confusion_matrix}, {}, "must return one number"),
        ({"scoring": lambda model, X, y: X[:, 0]}, {}, "can only pass X"),
        ({"scoring": lambda y, p: 0}, {"sample_weight": weights()}, "must take sample_weight"),
        ({"scoring": "roc_auc"}, {"X_val": X[:2], "y_val": ["a", "a"]}, "NaN .* every round"),
        ({"tol": -1}, {}, "tol must be"),
        ({"tol": "small"}, {}, "tol must be"),
        ({"callbacks": print}, {}, "callbacks must be None or a list"),
        ({"callbacks": [1]}, {}, "callbacks must be None or a list"),
        ({}, {"X_val": [X, X], "y_val": y}, "list of 2 .* y_val must be a list"),
        ({}, {"X_val": [X], "y_val": [y], "sample_weight_val": weights()}, "sample_weight_val"),
        ({}, {"X_val": [X, X], "y_val": [y, y[1:]]}, "set at index 1"),
        ({}, {"X_val": [X, X[:, :2]], "y_val": [y, y]}, "set at index 1"),
    ],
)
def test_bad_input_is_named_and_leaves_the_earlier_model(params, arguments, message):
    model = Classifier(n_estimators=3).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.set_params(**params).fit(X[::-1], y, **arguments)
    assert_array_equal(model.predict_proba(X), before)
