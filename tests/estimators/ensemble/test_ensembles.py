"""What forests, extra trees, bagging and AdaBoost all promise."""

import contextlib
import itertools
import json
import pickle
import signal
import sys
import threading
import zipfile

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fasttree as ft
from helpers.tables import problem_for
from helpers.trees import estimates

# These ensembles have too few trees to leave every row out of some sample.
pytestmark = pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")

EXTRAS = ["bootstrap", "oob_score", "oob_importance", "keep_targets"]
CLASSIC = [
    cls(member, n_estimators=6, random_state=0)
    for cls in (ft.BaggingClassifier, ft.AdaBoostClassifier)
    for member in (ft.C45Classifier(min_samples_leaf=8), ft.ID3Classifier(max_depth=2))
]
classic = pytest.mark.parametrize("model", CLASSIC, ids=repr)


def with_extras(model):
    return model.set_params(**dict.fromkeys(model.get_params().keys() & EXTRAS, True))


def behaviour(model, X):
    """The bits of all that a fitted ensemble holds and predicts."""
    shown = {name: value for name, value in vars(model).items() if name.endswith("_")}
    shown |= {"estimates": estimates(model, X), "labels": model.predict(X), "ends": model.apply(X)}
    if hasattr(model, "_targets"):
        shown["intervals"] = model.predict_interval(X)
    for i, tree in enumerate(model.trees_):
        shown |= {f"{name} {i}": array for name, array in tree.arrays.items()}
    arrays = {name: np.asarray(value) for name, value in shown.items()}
    return {name: a.tolist() if a.dtype.hasobject else a.tobytes() for name, a in arrays.items()}


def assert_rows_equal_the_batch(model, n_categories):
    X, y = problem_for(model, 400, n_categories)
    X = X.assign(x6=X["x6"].cat.rename_categories(lambda code: f"kind {code}").astype(object))
    y = np.where(np.arange(400) % 2, y, (X["x5"].cat.codes % 2) + (X["x6"] == "kind 1"))
    model.fit(X, y)
    assert any(ft.Tree.CATEGORY_SET in tree.kind for tree in model.trees_)
    rows = X[:40].astype(object).where(X.notna(), None).to_dict("records")
    rows += [rows[0] | {"x5": 99, "x6": "unseen"}, dict.fromkeys(X)]
    batch = {name: [row[name] for row in rows] for name in X}
    for method in "predict", "predict_proba", "decision_function", "apply", "predict_interval":
        if predict := getattr(model, method, None):
            assert_array_equal(np.concatenate(list(map(predict, rows))), predict(batch), method)


@pytest.mark.parametrize("n_categories", [5, 40])
def test_one_row_as_a_dict_gets_the_prediction_of_the_batch(ensemble, n_categories):
    assert_rows_equal_the_batch(with_extras(ensemble), n_categories)
    assert ensemble._model.compiled.is_packed


@classic
def test_one_row_gets_the_prediction_of_the_batch_from_multiway_members(model):
    assert_rows_equal_the_batch(clone(model), 5)


def test_members_are_models_that_read_the_same_table(ensemble, tmp_path):
    X, y = problem_for(ensemble)
    y = np.array(list("pqr"))[y] if hasattr(ensemble, "predict_proba") else y
    expected = behaviour(ensemble.fit(X, y), X)
    members = ensemble.estimators_
    assert_array_equal(np.transpose([m.apply(X.iloc[:, ::-1]) for m in members]), ensemble.apply(X))
    assert members[0].predict(X).dtype == y.dtype
    members[0].save(tmp_path / "member")
    assert ft.load(tmp_path / "member").to_text() == members[0].to_text()
    members[0].fit(X[:9], y[:9])
    members.clear()
    assert behaviour(ensemble, X) == expected


@pytest.mark.parametrize("cls", [ft.BaggingClassifier, ft.AdaBoostClassifier])
@pytest.mark.parametrize(
    "member",
    [
        ft.C45Classifier(max_depth=1),
        *(ft.ID3Classifier(max_depth=1, grouping=g) for g in (False, True)),
    ],
    ids=repr,
)
def test_equal_columns_share_the_splits_of_multiway_members(cls, member):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    models = (cls(member, n_estimators=5, random_state=seed) for seed in range(30))
    roots = [t.feature[0] for m in models for t in m.fit(np.c_[x, x], x + noise > 0).trees_]
    assert roots.count(1) / (roots.count(0) + roots.count(1)) == pytest.approx(0.5, abs=0.2)


def assert_same_on_any_threads(model):
    X, y = problem_for(model, 600, 14)
    first, *others = (behaviour(model.set_params(n_jobs=n).fit(X, y), X) for n in (1, 2, 5))
    assert all(other == first for other in others)


def test_threads_change_no_out_of_bag_figure_or_quantile(bagged):
    assert_same_on_any_threads(with_extras(bagged).set_params(n_estimators=6, max_samples=0.3))


@classic
def test_threads_change_no_multiway_member(model):
    columns = {"max_features": 4} if isinstance(model, ft.BaggingClassifier) else {}
    assert_same_on_any_threads(with_extras(clone(model)).set_params(**columns))


def test_a_warm_start_ends_where_one_fit_would(bagged):
    X, y = problem_for(with_extras(bagged).set_params(max_features=4), 200)
    expected = behaviour(bagged.fit(X, y), X)
    model = clone(bagged).set_params(n_estimators=5, warm_start=True).fit(X, y)
    behaviour(model, X)  # fills caches that must not outlive the trees
    assert behaviour(model.set_params(n_estimators=12).fit(X, y), X) == expected


def test_a_warm_start_that_adds_nothing_warns(bagged):
    X, y = problem_for(bagged.set_params(warm_start=True), 100)
    expected = behaviour(bagged.fit(X, y), X)
    with pytest.warns(UserWarning, match="without increasing n_estimators"):
        assert behaviour(bagged.fit(X, y), X) == expected


def constrain(model, constraints):
    if "estimator" in model.get_params():
        return model.set_params(estimator=ft.DecisionTreeRegressor(monotonic_cst=constraints))
    return model.set_params(monotonic_cst=constraints)


@pytest.mark.parametrize("saved", [None, "before the change", "after the change"])
@pytest.mark.parametrize(
    ("old", "new", "is_refused"),
    [
        (None, {"b": 1}, True),
        ([1, 0], [1, 1], True),
        ([0, 1], [0, -1], True),
        ([0, 1], [0, 1], False),
        ([0, 1], None, False),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["RandomForest", "Bagging", "GradientBoosting"])
def test_a_warm_start_cannot_add_a_constraint(name, old, new, is_refused, saved, tmp_path):
    def reloaded(model):
        model.save(tmp_path / "model")
        return ft.load(tmp_path / "model")

    X = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 100)), strict=True))
    model = getattr(ft, f"{name}Regressor")(n_estimators=2, warm_start=True, random_state=0)
    constrain(model, old).fit(X, np.sin(3 * X["b"]))
    model = constrain(reloaded(model) if saved == "before the change" else model, new)
    model = reloaded(model) if saved == "after the change" else model
    refusal = pytest.raises(ValueError, match="cannot add or reverse a constraint")
    with refusal if is_refused else contextlib.nullcontext():
        model.set_params(n_estimators=4).fit(X, np.sin(3 * X["b"]))
    assert len(model.trees_) == (2 if is_refused else 4)


def test_a_constraint_may_be_respelled_but_not_changed_in_place():
    X = dict(zip("ab", np.random.default_rng(0).normal(size=(2, 100)), strict=True))
    model = ft.RandomForestRegressor(2, monotonic_cst=[1, 1], warm_start=True).fit(X, X["a"])
    model.set_params(n_estimators=3, monotonic_cst={"b": 1}).fit(X, X["a"])
    model.monotonic_cst["a"] = 1
    with pytest.raises(ValueError, match="constrains 'a'"):
        model.set_params(n_estimators=4).fit(X, X["a"])


def test_a_sample_of_the_lightest_rows_still_has_weight(bagged, tmp_path):
    X, y = np.arange(40)[:, None], np.arange(40) // 20
    bagged.set_params(bootstrap=True).fit(X, y, [1e300] + [1e-310] * 39).save(tmp_path / "model")
    assert all(tree.weight[0] > 0 for tree in bagged.trees_)
    assert_array_equal(estimates(ft.load(tmp_path / "model"), X), estimates(bagged, X))


@pytest.fixture
def press_ctrl_c_after(monkeypatch):
    """Have a real SIGINT arrive when a fit has finished so many trees."""

    def arm(n_trees):
        def counted(items):
            yield from itertools.islice(items, n_trees)
            signal.raise_signal(signal.SIGINT)

        for module in "train", "adaboost_base":
            monkeypatch.setattr(
                f"fasttree._estimators.ensemble.{module}.progress",
                lambda items, *_: contextlib.nullcontext(counted(items)),
            )

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arm
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_leaves_the_finished_trees_as_a_model(
    ensemble, n_jobs, press_ctrl_c_after, tmp_path
):
    X, y = problem_for(ensemble)
    plain = {"bootstrap": True} if hasattr(ensemble, "bootstrap") else {}
    expected = behaviour(clone(ensemble).set_params(n_estimators=3, **plain).fit(X, y), X)
    with_extras(ensemble).fit(X[:100], y[:100])  # none of its figures may remain
    threads = threading.enumerate()
    press_ctrl_c_after(3)
    with pytest.raises(KeyboardInterrupt):
        ensemble.set_params(n_estimators=200, n_jobs=n_jobs).fit(X, y)
    assert set(threading.enumerate()) <= set(threads)
    ensemble.save(tmp_path / "model")
    assert behaviour(ensemble, X) == behaviour(ft.load(tmp_path / "model"), X) == expected


def test_ctrl_c_before_any_new_tree_changes_nothing(ensemble, press_ctrl_c_after):
    X, y = problem_for(ensemble, 100)
    warm = {"warm_start": True} if hasattr(ensemble, "warm_start") else {}
    expected = behaviour(with_extras(ensemble).fit(X, y), X)
    press_ctrl_c_after(0)
    with pytest.raises(KeyboardInterrupt):
        ensemble.set_params(n_estimators=20, **warm).fit(X, y)
    assert behaviour(ensemble, X) == expected


def test_a_warm_start_finishes_what_ctrl_c_stopped(bagged, press_ctrl_c_after, monkeypatch):
    X, y = problem_for(with_extras(bagged), 100)
    expected = behaviour(clone(bagged).fit(X, y), X)
    press_ctrl_c_after(3)
    with pytest.raises(KeyboardInterrupt):
        bagged.fit(X, y)
    monkeypatch.undo()
    assert behaviour(bagged.set_params(warm_start=True).fit(X, y), X) == expected


def test_a_fit_inside_a_joblib_worker_keeps_to_its_share_of_the_cores():
    def fit(n_jobs):
        started, X = set(), np.random.default_rng(0).normal(size=(2000, 4))
        threading.setprofile(lambda *_: started.add(threading.get_ident()))
        model = ft.RandomForestRegressor(8, random_state=0, n_jobs=n_jobs).fit(X, X.sum(axis=1))
        threading.setprofile(None)
        return len(started), model.predict(X)

    jobs = [joblib.delayed(fit)(n_jobs) for n_jobs in (None, -1, 2)]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        n_started, predictions = zip(*joblib.Parallel(2)(jobs), strict=True)
    joblib.externals.loky.get_reusable_executor().shutdown()
    assert n_started[:2] == (0, 0)
    assert n_started[2] > 0
    assert_array_equal(predictions, [fit(1)[1]] * 3)


def test_verbose_shows_progress(ensemble, capsys):
    ensemble.set_params(n_estimators=6, verbose=1).fit(*problem_for(ensemble))
    shown = capsys.readouterr()
    assert (shown.out, "6/6" in shown.err) == ("", True)


def test_verbose_without_tqdm_says_what_to_install(ensemble, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match="pip install tqdm"):
        ensemble.set_params(verbose=1).fit(*problem_for(ensemble))
    assert not hasattr(ensemble, "n_features_in_")


def assert_survives(model, path):
    X, y = problem_for(model, 200, 14)
    expected = behaviour(with_extras(model).fit(X, y), X)
    assert behaviour(pickle.loads(pickle.dumps(model)), X) == expected
    model.save(path)
    saved, loaded = path.read_bytes(), ft.load(path)
    unsaved = "oob_prediction_", "oob_decision_function_"
    assert behaviour(loaded, X) == {k: bits for k, bits in expected.items() if k not in unsaved}
    assert repr(loaded) == repr(model)
    loaded.save(path)
    assert path.read_bytes() == saved


def test_a_saved_or_pickled_ensemble_comes_back_whole(ensemble, tmp_path):
    assert_survives(ensemble, tmp_path / "model")


@classic
def test_multiway_members_come_back_whole(model, tmp_path):
    assert_survives(clone(model), tmp_path / "model")


def test_a_loaded_model_can_grow_but_has_forgotten_its_samples(bagged, tmp_path):
    X, y = problem_for(bagged.set_params(bootstrap=True), 100)
    clone(bagged).set_params(n_estimators=5, warm_start=True).fit(X, y).save(tmp_path / "model")
    loaded = ft.load(tmp_path / "model").set_params(n_estimators=12)
    assert_allclose(estimates(loaded.fit(X, y), X), estimates(bagged.fit(X, y), X), rtol=0)
    with pytest.raises(ValueError, match="not loaded from a file"):
        loaded.set_params(oob_score=True).fit(X, y)


def rewrite_array(path, name, change):
    """Replace one of a file's `arrays`, as docs/model-files.md lays them out. None removes it."""
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    header = json.loads(members["model.json"])
    dtype, shape = header["arrays"].pop(name)
    array = change(np.frombuffer(members.pop(f"arrays/{name}"), dtype).reshape(shape).copy())
    if array is not None:
        header["arrays"][name] = array.dtype.str[1:], array.shape
        members[f"arrays/{name}"] = array.tobytes()
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in (members | {"model.json": json.dumps(header)}).items():
            archive.writestr(member, data)


def starting_with(value):
    def change(array):
        array.flat[0] = value
        return array

    return change


RESHAPINGS = {
    "removed": lambda array: None,
    "shorter": lambda array: array[..., 1:],
    "emptied": lambda array: array[:0],
    "nested": lambda array: array[None],
    "retyped": lambda array: array.astype(np.int64),
}
FOREST, SAMME, R2 = ft.RandomForestRegressor, ft.AdaBoostClassifier, ft.AdaBoostRegressor
# The values that each array must not hold. Node 0 is no leaf.
ARRAYS = {
    (FOREST, "_leaves"): [0, -1, 2**31 - 1],
    (FOREST, "_targets"): [np.nan, np.inf],
    (FOREST, "_target_weights"): [0, -1, np.nan, np.inf],
    (FOREST, "oob_importances_"): [],
    (ft.ExtraTreesClassifier, "oob_importances_std_"): [],
    (SAMME, "estimator_weights_"): [0, -1, np.nan, np.inf],
    (R2, "estimator_weights_"): [0, -1, np.nan, 1e308],
    (R2, "estimator_errors_"): [],
}


@pytest.mark.parametrize(("cls", "name"), ARRAYS)
def test_a_damaged_array_is_refused(cls, name, tmp_path):
    model, path = with_extras(cls(n_estimators=3, random_state=0)), tmp_path / "model"
    model.fit(*problem_for(model, 100)).save(path)
    rewrite_array(path, name, lambda array: array)
    assert repr(ft.load(path)) == repr(model)
    for change in [*RESHAPINGS.values(), *map(starting_with, ARRAYS[cls, name])]:
        model.save(path)
        rewrite_array(path, name, change)
        with pytest.raises(ft.ModelFileError, match="attributes are not those of"):
            ft.load(path)
