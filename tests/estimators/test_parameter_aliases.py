"""The other libraries' names agree with those libraries, and with the manual's page on moving."""

import inspect
import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import fasttree as ft
from fasttree._estimators.parameter_aliases import ALIASES

PAGE = (Path(__file__).parents[2] / "docs/guide/lightgbm-and-xgboost.md").read_text("utf-8")
LIBRARIES = "lightgbm", "xgboost", "catboost"


def rows_under(header):
    """The names in each cell of each row of the tables that start with this header."""
    tables = re.findall(rf"(?m)^{re.escape(header)}.*\n.*\n((?:\|.*\n)+)", PAGE)
    rows = "".join(tables).splitlines()
    assert rows
    return [[re.findall(r"`(\w+)`", cell) for cell in row.split("|")[1:-1]] for row in rows]


def keywords(*functions):
    return {name for function in functions for name in inspect.signature(function).parameters}


ROWS = rows_under("| fasttree | LightGBM | XGBoost | CatBoost |")
OURS = keywords(
    ft.GradientBoostingClassifier, ft.GradientBoostingRegressor, ft.GradientBoostingRegressor.fit
)


@cache
def names_in(library):
    module = pytest.importorskip(library)
    if library == "catboost":
        return keywords(module.CatBoostClassifier, module.CatBoostRanker.fit)
    if library == "lightgbm":
        groups = module.basic._ConfigAliases._get_all_param_aliases().values()
        return keywords(module.LGBMModel, module.LGBMModel.fit, module.train).union(*groups)
    names = keywords(module.XGBModel, module.XGBRanker.fit, module.train)
    data = module.DMatrix(np.eye(2), [1, 2], nthread=1)
    for params in (
        {"objective": "reg:tweedie", "booster": "dart"},
        {"objective": "reg:pseudohubererror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
    ):
        with module.config_context(verbosity=0):  # later versions deprecate "dart"
            config = json.loads(module.train(params | {"nthread": 1}, data, 1).save_config())
        names |= set(re.findall(r"'(\w+)':", str(config)))
    return names


def test_the_page_gives_the_advice_that_the_errors_give():
    for (ours,), *theirs, _ in ROWS:
        assert ours in OURS
        for name in {name for cell in theirs for name in cell} - {ours}:
            assert ALIASES[name].ours == ours, name
    assert {alias.ours for alias in ALIASES.values()} - {None} <= {row[0][0] for row in ROWS}
    for names, _ in rows_under("| Theirs |"):
        assert {ALIASES[name].ours for name in names} == {None}, names
    assert ALIASES.keys() & OURS == {"alpha"}


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_page_uses_each_librarys_own_names(library):
    listed = {name for row in ROWS for name in row[1 + LIBRARIES.index(library)]}
    assert listed - names_in(library) == set()


def test_every_alias_belongs_to_some_library():
    assert ALIASES.keys() - set().union(*map(names_in, LIBRARIES)) == set()


def test_names_that_lightgbm_treats_as_one_get_the_same_advice():
    for names in (
        pytest.importorskip("lightgbm").basic._ConfigAliases._get_all_param_aliases().values()
    ):
        if "task" not in names:  # its alias task_type is CatBoost's name for the device
            assert len({ALIASES[name] for name in names if name in ALIASES}) <= 1, names


@pytest.mark.parametrize("library", LIBRARIES[:2])
@pytest.mark.parametrize("name", ["reg_alpha", "reg_lambda", "min_child_weight", "gain"])
def test_a_translated_value_gives_the_same_predictions(library, name):
    module, rng = pytest.importorskip(library), np.random.default_rng(0)
    X = rng.integers(0, 8, (400, 3)).astype(float)
    y = np.sin(X[:, 0]) * X[:, 1] + rng.normal(size=len(X))
    if library == "lightgbm":
        peer, gain = module.LGBMRegressor(min_child_samples=1, verbose=-1), "min_gain_to_split"
    else:
        peer, gain = module.XGBRegressor(), "gamma"
    name = gain if name == "gain" else name
    shared = {"n_estimators": 1, "learning_rate": 0.5, "max_depth": 3, "n_jobs": 1}
    model = ft.GradientBoostingRegressor(**shared, min_samples_leaf=1)
    without = model.fit(X, y).predict(X)
    found = model.set_params(**{ALIASES[name].ours: 30}).fit(X, y).predict(X)
    expected = peer.set_params(**shared, **{"reg_lambda": 1, name: 30}).fit(X, y).predict(X)
    assert found == pytest.approx(expected, abs=1e-5)
    assert found != pytest.approx(without, abs=1e-2)
