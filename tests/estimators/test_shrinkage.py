"""Hierarchical shrinkage: `shrink`, and the `shrinkage` parameter."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasttree as ft
from fasttree._data.validation.scheme import assign_stratified_folds
from fasttree._files.archive import write_model
from helpers.trees import KINDS, assert_valid_model, estimates, fit, halves
from reference.shrinkage import shrunk_values

ENSEMBLES = [
    *(ft.RandomForestClassifier, ft.RandomForestRegressor, ft.ExtraTreesClassifier),
    *(ft.ExtraTreesRegressor, ft.BaggingClassifier, ft.BaggingRegressor),
]
STRENGTHS = [0, *2.0 ** np.arange(-3, 11)]  # the candidates for 129 to 256 rows


def noisy(cls, n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows)
    return X, np.digitize(y, [-0.5, 1]) if hasattr(cls, "predict_proba") else y


def loss(y, predicted):
    if predicted.ndim == 1:
        return np.mean((predicted - y) ** 2)
    return -np.log(predicted[np.arange(len(y)), y].clip(1e-15)).mean()


@pytest.mark.parametrize("strength", [0.5, 30, 1e9])
@pytest.mark.parametrize("kind", KINDS)
def test_every_node_has_the_value_of_the_formula(kind, strength, tmp_path):
    model = fit(kind, max_depth=5)
    before, shrunk = model.tree_.value.copy(), model.shrink(strength)
    assert_allclose(shrunk.tree_.value, shrunk_values(model.tree_, strength), 1e-12, 1e-12)
    assert_array_equal(model.tree_.value, before)
    assert (model.shrinkage_, shrunk.shrinkage_) == (0, strength)
    if strength == 30:
        assert_array_equal(fit(kind, max_depth=5, shrinkage=30).tree_.value, shrunk.tree_.value)
        assert_valid_model(shrunk, halves(kind)[1][0], tmp_path)


@pytest.mark.parametrize("cls", ENSEMBLES)
def test_an_ensemble_is_the_mean_of_its_shrunk_trees(cls):
    X, y = noisy(cls)
    model = cls(n_estimators=3, random_state=0).fit(X, y)
    by_tree = map(np.take, (shrunk_values(t, 7) for t in model.trees_), model.apply(X).T, [0] * 3)
    shrunk, expected = model.shrink(7), np.mean(list(by_tree), axis=0).squeeze()
    assert_allclose(estimates(shrunk, X), expected, atol=1e-12)
    assert_allclose(np.mean([estimates(m, X) for m in shrunk.estimators_], 0), expected, atol=1e-12)
    assert_allclose(shrunk.shap_values(X[:5]).sum(1) + shrunk.expected_value_, expected[:5])
    refitted = cls(**shrunk.get_params(deep=False)).fit(X, y)
    assert_array_equal(estimates(refitted, X), estimates(shrunk, X))


def test_shrinking_again_replaces_the_strength_even_after_saving(tmp_path):
    model = fit("classes")
    model.shrink(1000).save(tmp_path / "model")
    for shrunk in (ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model.shrink(1000)))):
        assert shrunk.shrinkage_ == 1000
        assert_array_equal(shrunk.shrink(3).tree_.value, model.shrink(3).tree_.value)
        assert shrunk.shrink(0).to_text() == model.to_text()


def test_the_extremes_are_finite():
    model = ft.DecisionTreeRegressor().fit([[0], [1], [2]], [-1e150, 1e150, 1e150], [1e-300] * 3)
    assert np.ptp(model.shrink(np.inf).tree_.value) == 0
    assert_allclose(model.shrink(3).tree_.value, shrunk_values(model.tree_, 3))


@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.DecisionTreeRegressor])
@pytest.mark.parametrize("seed", range(4))
def test_monotonic_constraints_hold_to_the_last_bit(cls, seed):
    X, y = noisy(cls, 600, seed)
    model = cls(monotonic_cst=[1, -1, 0, 0]).fit(X, y > 0 if y.dtype.kind == "i" else y)
    for column, sign in enumerate([1, -1]):
        grid = np.repeat(X[:60], 50, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 50), 60)
        for strength in (0.3, 7, 1000):
            predicted = estimates(model.shrink(strength), grid).reshape(60, 50, -1)[..., -1]
            assert (sign * np.diff(predicted) >= 0).all()
            assert column or np.diff(predicted).any()


@pytest.mark.parametrize("kind", ["classes", "c45", "values"])
def test_pruning_and_grafting_commute_with_shrinkage(kind):
    model, training = fit(kind), halves(kind)[0]
    edits = [
        lambda m: m.collapse([2]),
        lambda m: m.prune_cost_complexity(0.01),
        lambda m: m.graft(1, m, 2),
    ]
    if kind != "values":
        edits += [lambda m: m.prune_error_based(), lambda m: m.prune_error_based(*training)]
        assert str(model.shrink(50).simplify_rules(*training)) == str(
            model.simplify_rules(*training)
        )
    for edit in edits:
        edited = edit(model.shrink(50))
        assert_array_equal(edited.tree_.value, edit(model).shrink(50).tree_.value)
        assert_array_equal(edited.shrink(0).tree_.value, edit(model).tree_.value)


def test_merging_and_reduced_error_pruning_go_by_the_shrunk_predictions():
    (X, y, _), model = halves("classes")[1], fit("classes")
    shrunk = model.shrink(100)
    merged = shrunk.merge_leaves()
    assert merged.get_n_leaves() < model.merge_leaves().get_n_leaves()
    assert_array_equal(merged.predict(X), shrunk.predict(X))
    assert shrunk.prune_reduced_error(X, y).score(X, y) >= shrunk.score(X, y)


def test_an_assigned_tree_is_used_as_it_is():
    model = fit("values").shrink(10)
    model.tree_ = tree = fit("values", max_depth=1).tree_
    assert (model.tree_, model.shrinkage_) == (tree, 0)


@pytest.mark.parametrize("kind", ["classes", "c45"])
def test_a_shrunk_probability_is_not_printed_as_a_fraction_of_rows(kind):
    shrunk = fit(kind, max_depth=2).shrink(10)
    assert "(probability " in shrunk.to_text()
    assert not any(words in shrunk.to_text() for words in ("% of", "% by weight"))
    assert "(adjusted rate, " in shrunk.to_text(positive=1)


@pytest.mark.parametrize(
    ("cls", "params"),
    [
        (ft.DecisionTreeClassifier, {}),
        (ft.DecisionTreeRegressor, {}),
        (ft.DecisionTreeRegressor, {"ccp_alpha": "cv"}),
        (ft.C45Classifier, {}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_cv_picks_what_refitting_and_shrinking_each_fold_would(cls, params, seed):
    X, y = noisy(cls, seed=seed)
    model = cls(shrinkage="cv", random_state=seed, **params).fit(X, y)
    params = {name: getattr(model, f"{name}_") for name in params}
    labels = y.astype(np.int32) if y.dtype.kind == "i" else None
    folds, losses = assign_stratified_folds(np.ones(len(y), bool), labels, 5, seed), 0
    for held in (folds == fold for fold in range(5)):
        tree = cls(**params).fit(X, y, ~held)
        losses += np.array([loss(y[held], estimates(tree.shrink(s), X[held])) for s in STRENGTHS])
    assert model.shrinkage_ == STRENGTHS[losses.argmin()] > 0


@pytest.mark.parametrize("cls", [ft.RandomForestClassifier, ft.RandomForestRegressor])
def test_a_forest_picks_the_least_out_of_bag_loss(cls):
    X, y = noisy(cls)
    name = "oob_prediction_" if y.dtype.kind == "f" else "oob_decision_function_"
    params = {"n_estimators": 20, "oob_score": True, "random_state": 0}
    by_strength = [getattr(cls(shrinkage=s, **params).fit(X, y), name) for s in STRENGTHS]
    best = np.argmin([loss(y, predicted) for predicted in by_strength])
    model = cls(shrinkage="cv", **params).fit(X, y)
    assert model.shrinkage_ == STRENGTHS[best] > 0
    assert_array_equal(getattr(model, name), by_strength[best])
    assert hasattr(model.shrink(model.shrinkage_), "oob_score_")
    assert not hasattr(model.shrink(0), "oob_score_")


@pytest.mark.parametrize(
    "cls", [ft.DecisionTreeRegressor, ft.RandomForestRegressor, ft.ExtraTreesRegressor]
)
def test_copies_and_groups_are_held_out_whole(cls):
    """The targets are noise, which only a row's copy or group could predict."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(150), 6))
    X, y = rng.normal(size=(150, 5))[groups], rng.normal(size=150)[groups]
    model = cls(shrinkage="cv", random_state=0)
    model.set_params(**{"n_estimators": 10} if hasattr(model, "n_estimators") else {})
    assert model.fit(X, y).shrinkage_ > 100
    X += rng.normal(size=X.shape) * 0.05
    assert model.fit(X, y, groups=groups).shrinkage_ > 100
    assert model.fit(X, y, groups=np.arange(len(y))).shrinkage_ < 10


@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.RandomForestClassifier])
def test_rows_in_order_are_held_out_in_blocks_too(cls):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(60, 4)), 15, axis=0) + rng.normal(size=(900, 4)) * 0.3
    y, order = np.repeat(rng.integers(2, size=60), 15), rng.permutation(900)
    model = cls(shrinkage="cv", random_state=0)
    model.set_params(**{"n_estimators": 10} if hasattr(model, "n_estimators") else {})
    assert model.fit(X, y).shrinkage_ >= 4 * model.fit(X[order], y[order]).shrinkage_


@pytest.mark.parametrize("cls", [ft.DecisionTreeRegressor, ft.ExtraTreesRegressor])
def test_the_choice_is_the_same_for_any_threads_form_and_scale(cls):
    X, y = noisy(cls, 4200)
    model = cls(shrinkage="cv", max_depth=7, random_state=0, n_jobs=1)
    model.set_params(**{"n_estimators": 3} if hasattr(model, "n_estimators") else {})
    expected = model.fit(X, y).shrinkage_
    assert model.set_params(n_jobs=2).fit(sparse.csr_array(X), y * 2.0**400).shrinkage_ == expected
    frame = pd.DataFrame({"unused": [None] * len(y)} | dict(zip("abcd", X.T, strict=True)))
    assert model.fit(frame, y).shrinkage_ == expected > 0


@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.ID3Classifier, *ENSEMBLES[:3]])
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_cv_fits_tiny_tables(cls, n_rows):
    X = np.arange(n_rows)[:, None]
    assert np.isfinite(estimates(cls(shrinkage="cv").fit(X, X[:, 0] % 2), X)).all()


def test_several_labels_are_shrunk_together():
    X, y = noisy(ft.DecisionTreeRegressor)
    labels = np.column_stack([y > 0, y > 1])
    model = ft.DecisionTreeClassifier(shrinkage="cv").fit(X, labels)
    plain = ft.DecisionTreeRegressor(shrinkage=model.shrinkage_).fit(X, labels)
    assert model.shrinkage_ > 0
    assert_allclose(model.predict_proba(X)[1][:, 1], plain.predict(X)[:, 1])


def test_quantiles_and_intervals_are_those_of_the_unshrunk_forest(tmp_path):
    X, y = noisy(ft.RandomForestRegressor)
    params = {"n_estimators": 10, "keep_targets": True, "random_state": 0}
    model = ft.RandomForestRegressor(**params).fit(X, y)
    model.shrink(20).save(tmp_path / "model")
    fitted = ft.RandomForestRegressor(shrinkage=20, **params).fit(X, y)
    for shrunk in (ft.load(tmp_path / "model"), fitted):
        assert_array_equal(shrunk.predict_quantiles(X, 0.2), model.predict_quantiles(X, 0.2))
        assert_array_equal(shrunk.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize("shrinkage", [5, "cv"])
def test_a_warm_start_does_not_shrink_the_old_trees_twice(shrinkage):
    X, y = noisy(ft.RandomForestRegressor)
    model = ft.RandomForestRegressor(3, shrinkage=shrinkage, random_state=0, warm_start=True)
    model.fit(X, y).set_params(n_estimators=6).fit(X, y)
    at_once = ft.RandomForestRegressor(6, shrinkage=shrinkage, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), at_once.predict(X))


def test_the_backend_applies_a_strength():
    X, y = noisy(ft.DecisionTreeRegressor)
    model = ft.DecisionTreeRegressor(shrinkage=3)
    assert_array_equal(ft.backend.Table(X).grow(model, y).value, model.fit(X, y).tree_.value)


@pytest.mark.parametrize("bad", [-1, np.nan, "auto", None, True])
def test_a_bad_strength_is_refused(bad):
    with pytest.raises((TypeError, ValueError), match="strength"):
        fit("values").shrink(bad)
    for cls in (ft.DecisionTreeRegressor, ft.RandomForestRegressor):
        with pytest.raises((TypeError, ValueError), match="shrinkage"):
            cls(shrinkage=bad).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("cls", [ft.BaggingRegressor, ft.AdaBoostRegressor])
def test_a_members_shrinkage_is_not_ignored(cls):
    with pytest.raises(ValueError, match="shrinkage=2, which is not applied"):
        cls(ft.DecisionTreeRegressor(shrinkage=2)).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("cls", "strength"), [(ft.DecisionTreeRegressor, -1.0), (ft.AdaBoostRegressor, 1.0)]
)
def test_a_file_with_an_impossible_strength_is_refused(cls, strength, tmp_path):
    contents = cls().fit([[0], [1]], [0, 1])._to_contents()
    contents.scalars["shrinkage_"] = strength
    write_model(tmp_path / "model", contents)
    with pytest.raises(ft.ModelFileError, match="cannot have a shrinkage"):
        ft.load(tmp_path / "model")
