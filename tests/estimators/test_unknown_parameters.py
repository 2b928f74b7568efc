"""An unknown parameter gets an error that names ours."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import fasttree as ft
from conftest import ESTIMATORS
from fasttree._cli.models import make_estimator

X, Y = np.arange(40.0)[:, None], np.arange(40) % 2
Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor


@pytest.mark.parametrize(
    ("cls", "name", "advice"),
    [
        (Classifier, "num_leaves", r"Use 'max_leaf_nodes'\."),
        (Classifier, "l2_leaf_reg", r"Use 'l2_regularization'\."),
        (Classifier, "alpha", r"Use 'l1_regularization'\."),
        (Regressor, "min_child_weight", r"Use 'min_samples_leaf'\. It counts rows"),
        (Regressor, "colsample_bytree", r"Use 'max_features'\. It draws columns for each split"),
        (Regressor, "device", r"It has no equivalent\. fasttree runs only on CPUs"),
        (Regressor, "scale_pos_weight", r"It has no equivalent\.( Valid|$)"),
        (Regressor, "eval_set", r"Use 'X_val' in fit\."),
        (Regressor, "sample_weight", r"Pass it to fit\."),
        (Regressor, "learning_rte", r"Did you mean 'learning_rate'\?"),
        (Regressor, "n_estimator", r"Did you mean 'n_estimators'\?"),
        (Regressor, "num_leave", r"If you meant 'num_lea\w+': Use 'max_leaf_nodes'\."),
        (ft.RandomForestRegressor, "num_leaves", r"The nearest is 'max_leaf_nodes'\."),
        (ft.RandomForestRegressor, "max_dept", r"Did you mean 'max_depth'\?"),
    ],
)
def test_every_way_to_set_a_parameter_gives_the_advice(cls, name, advice):
    with pytest.raises(TypeError, match=rf"unexpected keyword argument '{name}'\. {advice}"):
        cls(**{name: 1})
    model = cls()
    with pytest.raises(ValueError, match=rf"Invalid parameter '{name}' for .*\. {advice}"):
        model.set_params(max_depth=2, **{name: 1})
    assert model.max_depth is None
    task = "classification" if cls is Classifier else "regression"
    with pytest.raises(ValueError, match=rf"has no parameter '{name}'\. {advice}"):
        make_estimator(cls.__name__, task, [f"{name}=1"])


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("eval_set", r"Use 'X_val'\. The targets go in y_val"),
        ("early_stopping_rounds", "Use 'n_iter_no_change' in the constructor"),
        ("init_score", r"Use 'offset'\."),
        ("eval_metric", "Use 'scoring' in the constructor"),
        ("callbacks", "Pass it to the constructor"),
        ("group", "It has no equivalent.*groups only keeps rows together"),
        ("sample_weights", "Did you mean 'sample_weight'"),
    ],
)
def test_fit_gives_advice_and_keeps_the_earlier_model(name, advice):
    model = Classifier(n_estimators=2).fit(X, Y)
    before = pickle.dumps(model)
    with pytest.raises(TypeError, match=rf"Classifier\.fit\(\) .* '{name}'\. {advice}"):
        model.fit(X, Y, **{name: 1})
    assert pickle.dumps(model) == before


def test_each_unknown_name_has_a_line():
    with pytest.raises(TypeError) as error:
        Regressor(eta=0.1, max_depth=3, nthread=2, zzz=1)
    ends = [line.split("argument ")[1] for line in str(error.value).splitlines()]
    assert ends == ["'eta'. Use 'learning_rate'.", "'nthread'. Use 'n_jobs'.", "'zzz'."]


def test_the_inner_estimator_gives_the_advice():
    model, advice = ft.BaggingRegressor(ft.DecisionTreeRegressor()), "nearest is 'max_leaf_nodes'"
    with pytest.raises(ValueError, match=advice):
        model.set_params(estimator__num_leaves=3)
    with pytest.raises(ValueError, match=advice):
        make_estimator("bagging", "regression", ["estimator__num_leaves=3"])


def test_other_type_errors_are_left_alone():
    def broken(y, scores):
        raise TypeError("from the loss")

    with pytest.raises(TypeError, match=r"^from the loss$"):
        Regressor(loss=broken).fit(X, Y, sample_weight=None)
    with pytest.raises(TypeError, match="positional"):
        Regressor(1)


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_signatures_stay_explicit(cls):
    for function in (cls, cls.__init__, cls.fit):
        kinds = {p.kind for p in inspect.signature(function).parameters.values()}
        assert not kinds & {inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL}
    with pytest.raises(TypeError, match=r"'nthread'\. (Use|The nearest is) 'n_jobs'"):
        cls(nthread=1)


def test_a_subclass_may_take_any_name_and_pass_others_on():
    class Renamed(Regressor):
        def __init__(self, num_leaves=4):
            super().__init__(max_leaf_nodes=num_leaves, n_estimators=2)
            self.num_leaves = num_leaves

    class Forwarding(Regressor):
        def __init__(self, **params):
            super().__init__(**params)

    assert clone(Renamed(num_leaves=3)).fit(X, Y).get_params() == {"num_leaves": 3}
    with pytest.raises(TypeError, match="Use 'max_leaf_nodes'"):
        Forwarding(num_leaves=3)
