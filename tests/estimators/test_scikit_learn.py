"""Every estimator works inside scikit-learn, and none needs it."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted

import fasttree as ft
from helpers.tables import draws_rows, with_depth

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"colour": RNG.choice(["red", "blue", None], 300), "size": RNG.random(300)})
Y = np.where(TABLE["colour"] == "red", 1, 0)
NOISY = Y ^ (RNG.random(300) < 0.2)


@pytest.mark.filterwarnings("ignore:.*does not inherit from `sklearn.base.BaseEstimator`")
def test_estimator_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    if draws_rows(estimator):
        failed = {name: error for name, error in failed.items() if "weight_equivalence" not in name}
    assert failed == {}
    assert sum(r["status"] == "passed" for r in results) > 40  # a wrong tag can switch them off


def test_the_task_is_recognised(estimator):
    classifies = hasattr(estimator.fit(TABLE, Y), "classes_")
    assert (is_classifier(estimator), is_regressor(estimator)) == (classifies, not classifies)


def test_scikit_learn_before_1_6_is_told_what_the_tags_say(estimator):
    tags, older = sklearn.utils.get_tags(estimator), estimator._more_tags()
    assert estimator._estimator_type == tags.estimator_type
    assert older["allow_nan"] == tags.input_tags.allow_nan
    assert older["requires_y"] == tags.target_tags.required


def test_a_pipeline_passes_a_raw_table_through(estimator):
    pipeline = make_pipeline(FunctionTransformer(lambda table: table[["colour"]]), estimator)
    assert_allclose(pipeline.fit(TABLE, Y).predict(TABLE), Y, atol=0.2)
    assert pipeline[-1].feature_names_in_.tolist() == ["colour"]
    assert type(estimator).__name__ in sklearn.utils.estimator_html_repr(pipeline)


def test_a_grid_search_finds_the_depth_that_is_needed(tree_model):
    X = np.random.default_rng(1).integers(0, 2, (300, 3))
    y = (X.sum(axis=1) % 3 == 0).astype(int)  # no sum of one-column effects gives this
    [name] = (name for name in with_depth(tree_model, 1).get_params() if name.endswith("max_depth"))
    search = GridSearchCV(tree_model, {name: [1, 4]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {name: 4}
    assert search.score(X, y) > 0.9


def test_a_clone_has_the_parameters_but_not_the_fit(estimator):
    check_is_fitted(with_depth(estimator, 2).fit(TABLE, NOISY))
    twin = clone(estimator)
    assert repr(twin.get_params()) == repr(estimator.get_params())
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    with pytest.raises(NotFittedError):
        twin.predict(TABLE)
    assert_array_equal(twin.fit(TABLE, NOISY).predict(TABLE), estimator.predict(TABLE))


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_model_that_has_predicted_can_be_pickled(estimator, protocol):
    row = {"colour": "red", "size": 0.5}
    expected = estimator.fit(TABLE, NOISY).predict(TABLE), estimator.predict(row)
    twin = pickle.loads(pickle.dumps(estimator, protocol))
    assert_array_equal(twin.predict(TABLE), expected[0], strict=True)
    assert_array_equal(twin.predict(row), expected[1], strict=True)


def test_metadata_routing_brings_weights_to_fit_and_score(estimator):
    weights = np.random.default_rng(2).lognormal(size=len(Y)) * (1 + 9 * NOISY)
    folds = list(KFold(3).split(TABLE))
    expected = [
        clone(estimator)
        .fit(TABLE.iloc[seen], NOISY[seen], weights[seen])
        .score(TABLE.iloc[held], NOISY[held], weights[held])
        for seen, held in folds
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_validate(
            make_pipeline(estimator), TABLE, NOISY, cv=folds, params={"sample_weight": weights}
        )
    assert routed["test_score"].tolist() == expected
    assert cross_val_score(estimator, TABLE, NOISY, cv=folds).tolist() != expected


@pytest.mark.parametrize("searches", [False, True])
@pytest.mark.parametrize("cls", [ft.GradientBoostingClassifier, ft.GradientBoostingRegressor])
def test_metadata_routing_brings_transformed_validation_rows(cls, searches):
    X = np.random.default_rng(3).normal(size=(300, 3)) * 100
    model = cls(n_estimators=5, random_state=0)
    scaled = StandardScaler().fit(X[:200]).transform(X)
    held = {"y_val": NOISY[200:], "sample_weight_val": np.arange(100.0)}
    expected = clone(model).fit(scaled[:200], NOISY[:200], X_val=scaled[200:], **held)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = Pipeline([("scale", StandardScaler()), ("trees", model)], transform_input=["X_val"])
        outer = GridSearchCV(steps, {}, cv=2, error_score="raise") if searches else steps
        outer.fit(X[:200], NOISY[:200], X_val=X[200:], **held)
    routed = getattr(outer, "best_estimator_", outer)[-1]
    assert_array_equal(routed.validation_loss_, expected.validation_loss_)


@pytest.mark.parametrize("n_groups", [2, 30])
def test_groups_that_are_meant_for_the_splitter_do_no_harm(estimator, n_groups):
    groups = np.arange(len(Y)) % n_groups
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(estimator, {}, cv=GroupKFold(2), error_score="raise")
        assert search.fit(TABLE, Y, groups=groups).best_score_ > 0.9


def test_requests_can_be_renamed_or_withdrawn_and_survive_a_clone():
    weights = 1.0 + 9 * NOISY
    model = ft.DecisionTreeClassifier(max_depth=2).set_fit_request(sample_weight="cost")
    model.set_score_request(sample_weight=False)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = clone(make_pipeline(model)).fit(TABLE, NOISY, cost=weights)
        with pytest.raises(TypeError, match="not routed"):
            pipeline.score(TABLE, NOISY, sample_weight=weights)
    assert pipeline[-1].tree_.weight[0] == weights.sum()
    with pytest.raises(TypeError, match="fit takes no 'X_val'"):
        model.set_fit_request(X_val=True)


def test_importing_and_using_arrays_loads_no_other_library(estimator):
    script = f"""
import sys, numpy, fasttree
X = numpy.arange(40.0)[:, None]
fasttree.{type(estimator).__name__}().fit(X, X[:, 0] // 20).predict(X)
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"sklearn", "pandas", "scipy", "narwhals", "fasttree"} & set(loaded) == {"fasttree"}
