"""When boosting stops, what it keeps, and how it goes on."""

import signal

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._estimators.boosting.train import train
from helpers.boosting_problems import smooth_problem

Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor

X, Y = smooth_problem(900)
LABELS = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.5, 0.5])]
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, len(Y))
FIT, HELD = slice(600), slice(600, None)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("y", [Y, Y > 0, LABELS], ids=["values", "two", "three"])
def test_the_history_is_the_loss_of_each_stage(y, form):
    model = (Regressor if y is Y else Classifier)(n_estimators=12, early_stopping=False)
    held = {"X_val": form(X[HELD]), "y_val": y[HELD], "sample_weight_val": WEIGHTS[HELD]}
    model.fit(form(X[FIT]), y[FIT], WEIGHTS[FIT], **held)
    for rows, history in ((FIT, model.train_loss_), (HELD, model.validation_loss_)):
        options = {"sample_weight": WEIGHTS[rows]}
        if y is Y:
            stages = model.staged_predict(X[rows])
            losses = [ft.metrics.rmse(y[rows], stage, **options) ** 2 for stage in stages]
        else:
            stages = model.staged_predict_proba(X[rows])
            losses = [ft.metrics.log_loss(y[rows], stage, **options) for stage in stages]
        assert_allclose(history, losses, rtol=1e-5)


def test_a_stage_is_the_model_of_that_many_rounds():
    model = Classifier(n_estimators=6, subsample=0.7, random_state=0).fit(X, LABELS)
    stages = zip(model.staged_predict(X), model.staged_decision_function(X), strict=True)
    for n, (labels, scores) in enumerate(list(stages), 1):
        model.set_params(n_estimators=n).fit(X, LABELS)
        assert_allclose(scores, model.decision_function(X), atol=1e-12)
        assert_array_equal(labels, model.predict(X))
    assert n == 6


def test_stopping_keeps_the_best_round_and_fits_nothing_to_the_validation_rows(tmp_path):
    model = Regressor(n_estimators=500, learning_rate=0.3, n_iter_no_change=7)
    model.fit(X[FIT], Y[FIT], X_val=X[HELD], y_val=Y[HELD]).save(tmp_path / "model")
    model = ft.load(tmp_path / "model")
    assert model.n_iter_ == len(model.trees_) == model.validation_loss_.argmin() + 1
    assert len(model.validation_loss_) == model.n_iter_ + 7
    plain = Regressor(n_estimators=model.n_iter_, learning_rate=0.3).fit(X[FIT], Y[FIT])
    assert_array_equal(model.predict(X), plain.predict(X))


def test_a_number_of_rounds_is_one_model_of_all_the_rows():
    model = Regressor(n_estimators=300).fit(X, np.random.default_rng(5).normal(size=len(X)))
    assert model.n_iter_ == len(model.trees_) == 300
    assert {tree.n_samples[0] for tree in model.trees_} == {len(X)}
    assert len(model.validation_loss_) == 0


def test_boosting_can_hold_out_its_own_rows():
    model = Regressor(
        n_estimators=900, early_stopping=True, validation_fraction=0.2, random_state=0
    )
    assert model.fit(X, Y).n_iter_ == len(model.trees_) < 300
    assert model.trees_[0].n_samples[0] == 720


def test_the_default_is_a_flat_sum_of_trees():
    model = Regressor(random_state=0).fit(X, Y)
    assert len(model.trees_) == model.n_iter_
    values = [
        tree.value[ends, 0] for tree, ends in zip(model.trees_, model.apply(X).T, strict=True)
    ]
    assert_allclose(np.sum(values, axis=0), model.predict(X), atol=1e-12)
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X), atol=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_the_default_learns_from_thirty_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1030, 3))
    y = X[:, 0] + rng.normal(0, 0.2, len(X))
    assert Regressor(random_state=0).fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.6
    assert Classifier(random_state=0).fit(X[:30], y[:30] > 0).score(X[30:], y[30:] > 0) > 0.8


def test_the_default_learns_little_from_noise():
    y = np.random.default_rng(2).integers(0, 2, len(X))
    fractions = Classifier(random_state=0).fit(X[FIT], y[FIT]).predict_proba(X[HELD])
    assert ft.metrics.log_loss(y[HELD], fractions) < np.log(2) + 0.02


@pytest.mark.parametrize(
    ("held", "cause"),
    [
        ({"X_val": X}, "must be given together"),
        ({"X_val": X[:, :2], "y_val": LABELS}, "2 features"),
        ({"X_val": X[:1], "y_val": ["odd"]}, "y_val has the class 'odd'"),
        ({"X_val": scipy.sparse.csr_array(X), "y_val": LABELS}, "both be sparse"),
    ],
)
def test_bad_validation_rows_are_refused(held, cause):
    with pytest.raises(ValueError, match=cause):
        Classifier().fit(X, LABELS, **held)


@pytest.mark.parametrize("y", [Y, LABELS], ids=["values", "classes"])
def test_a_warm_start_equals_one_longer_fit(y, tmp_path):
    cls = Regressor if y is Y else Classifier
    table = {"x": X[:, 0], "kind": [f"k{i % 300}" for i in range(len(y))]}
    params = {"subsample": 0.8, "random_state": 3, "categorical_features": ["kind"]}
    whole = cls(n_estimators=9, **params).fit(table, y)
    cls(n_estimators=4, warm_start=True, **params).fit(table, y).save(tmp_path / "model")
    model = ft.load(tmp_path / "model").set_params(n_estimators=9).fit(table, y)
    assert_allclose(model._predict_values(table), whole._predict_values(table), atol=1e-6)
    assert_allclose(model.train_loss_, whole.train_loss_, rtol=1e-6)
    assert_allclose(model.feature_importances_, whole.feature_importances_, rtol=1e-5)


@pytest.mark.parametrize(
    ("params", "table", "cause"),
    [
        ({"n_estimators": 2}, X, "5 rounds are fitted"),
        ({"n_estimators": 9}, X[:, :3], "X has 3 features"),
        ({"n_estimators": 9, "loss": "gamma"}, X, "on the same scale"),
    ],
)
def test_a_warm_start_that_cannot_go_on_loses_nothing(params, table, cause):
    model = Regressor(n_estimators=5, warm_start=True).fit(X, np.exp(Y))
    expected = model.predict(X)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**params).fit(table, np.exp(Y))
    assert_array_equal(model.predict(X), expected)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_estimators", [10**6, "auto"])
def test_ctrl_c_leaves_the_finished_rounds(n_estimators, n_jobs, monkeypatch):
    X, y = smooth_problem(20_000)
    model = Regressor(n_estimators=n_estimators, learning_rate=1e-3, n_jobs=n_jobs, random_state=0)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)

    def start_timer_and_train(*args):  # after the pilot fits, which leave no model
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        return train(*args)

    monkeypatch.setattr("fasttree._estimators.boosting.base.train", start_timer_and_train)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert 0 < model.n_iter_ < 10_000
    loss = ft.metrics.rmse(y, model.predict(X)) ** 2
    assert loss == pytest.approx(model.train_loss_[model.n_iter_ - 1], rel=0.01)
    assert loss < y.var()


def test_verbose_counts_the_rounds(capfd):
    Regressor(n_estimators=17, verbose=1).fit(X, Y)
    assert "17/17" in capfd.readouterr().err


def test_a_model_with_a_custom_objective_can_be_saved(tmp_path):
    model = Regressor(loss=lambda y, p: (np.tanh(p - y), 1), n_estimators=5).fit(X, Y)
    model.save(tmp_path / "model")
    loaded = ft.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="got 'custom'"):
        loaded.fit(X, Y)


def test_a_custom_objective_is_the_one_that_it_stops_on():
    rng = np.random.default_rng(0)
    X = rng.random((1000, 3))
    y = 5 * X[:, 0] + 3 * rng.normal(size=1000)
    model = Regressor(loss=lambda y, p: (np.where(p > y, 0.1, -0.9), 1), random_state=0)
    assert np.mean(y < model.fit(X, y).predict(X)) == pytest.approx(0.9, abs=0.04)


def test_the_history_of_a_custom_objective_is_its_change():
    held = {"X_val": X[HELD], "y_val": Y[HELD]}
    usual = Regressor(n_estimators=8).fit(X[FIT], Y[FIT], **held)
    own = Regressor(loss=lambda y, p: (p - y, 1), n_estimators=8).fit(X[FIT], Y[FIT], **held)
    start = np.mean((Y[HELD] - Y[FIT].mean()) ** 2)
    assert_allclose(own.validation_loss_, (usual.validation_loss_ - start) / 2, atol=1e-5)


def test_a_heavy_class_of_one_row_does_not_end_the_fit():
    y = (X[:, 0] > 0) * 1
    y[0] = 2
    model = Classifier(class_weight="balanced", random_state=0).fit(X[FIT], y[FIT])
    assert ft.metrics.log_loss(y[HELD], model.predict_proba(X[HELD]), classes=range(3)) < 0.05


def test_held_out_rows_with_new_missing_values_are_scored_as_they_are_predicted():
    with_missing = np.where(np.random.default_rng(0).random(X[HELD].shape) < 0.3, np.nan, X[HELD])
    model = Regressor(n_estimators=12, early_stopping=False)
    model.fit(np.nan_to_num(X[FIT]), Y[FIT], X_val=with_missing, y_val=Y[HELD])
    errors = [np.mean((stage - Y[HELD]) ** 2) for stage in model.staged_predict(with_missing)]
    assert_allclose(model.validation_loss_, errors, 1e-5)


def test_one_round_can_lift_a_class_from_an_equal_probability_among_many():
    labels = np.arange(4000) % 200
    model = Classifier(n_estimators=1, l2_regularization=0).fit(labels[:, None], labels)
    own = model.predict_proba(labels[:200, None]).diagonal()
    assert np.median(own) > 0.45  # a step of 2.5 would give 0.06


def test_a_patience_turns_stopping_on_and_none_waits_through_every_round():
    noise = np.random.default_rng(5).normal(size=len(X))
    assert Regressor(n_estimators=1000, n_iter_no_change=5).fit(X, noise).n_iter_ < 20
    assert Regressor(n_estimators=60, n_iter_no_change=None).fit(X, noise).n_iter_ == 60
    model = Regressor(n_estimators=60, n_iter_no_change=None, early_stopping=True).fit(X, noise)
    assert len(model.validation_loss_) == 60 > 3 * model.n_iter_


@pytest.mark.parametrize("n_estimators", ["auto", 3])
def test_a_given_depth_lifts_the_automatic_limit_on_leaves(n_estimators):
    model = Regressor(n_estimators=n_estimators, max_depth=7, min_samples_leaf=2)
    tree = model.fit(X, Y).trees_[0]
    assert (tree.depth, tree.n_leaves > 31) == (7, True)
    assert model.set_params(max_leaf_nodes=9).fit(X, Y).trees_[0].n_leaves == 9


def test_two_default_fits_are_equal():
    first, again, other = (Regressor(random_state=s).fit(X, Y).predict(X) for s in (None, None, 1))
    assert_array_equal(first, again)
    assert (first != other).any()
