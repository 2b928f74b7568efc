"""Pickles use only public names and lose nothing, and those of earlier releases still open."""

import copy
import json
import pickle
import pickletools
import re
import threading
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._files.pickles import MODEL_KEY
from fasttree._pickling import MODULE_OF_CLASS
from helpers import pickle_cases as cases

pytestmark = [
    pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores"),
    pytest.mark.filterwarnings("ignore::fasttree.UnseenCategoriesWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]

ARCHIVES = Path(__file__).parents[1] / "models" / "pickles"
# Keys of the model file, which docs/model-files.md specifies.
FILE_KEYS = {"_gains", "_round_ends", "_validation", "_is_logarithmic", "_constraints_changed"}
FILE_KEYS |= {"_interval_knots", "_interval_quantiles", "_interval_trees", "_interval_values"}
FILE_KEYS |= {"_leaves", "_targets", "_target_weights", "_interval_spreads"}
FILE_KEYS |= {"_complete_columns", "_integer_columns", "_splits_with_missing"}
# Their pickles name other code's private modules and attributes, or a class or function as such.
FOREIGN = {"subclass", "subclass with __setstate__", "references", "nested"}
COPIERS = {
    "pickle": lambda item: pickle.loads(pickle.dumps(item)),
    "protocol 0": lambda item: pickle.loads(pickle.dumps(item, 0)),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}


@pytest.fixture(params=COPIERS.values(), ids=COPIERS)
def copier(request):
    return request.param


@pytest.fixture(scope="module")
def objects():
    with warnings.catch_warnings(action="ignore"):
        return cases.make_objects()


def read_archive(name):
    """The pickles by file name, and the summary that each must have."""
    with zipfile.ZipFile(ARCHIVES / f"{name}.zip") as archive:
        files = {member: archive.read(member) for member in archive.namelist()}
    expected = json.loads(files.pop("expected.json"))
    return files, {member: expected[Path(member).stem] for member in files}


@pytest.fixture
def load_pickle(tmp_path):
    def load(data):
        (tmp_path / "pickle").write_bytes(data)
        return ft.load_pickle(tmp_path / "pickle")

    return load


def private_names(item):
    strings = {arg for _, arg, _ in pickletools.genops(pickle.dumps(item)) if isinstance(arg, str)}
    numpy_names = {"_reconstruct", "_frombuffer"}
    return {s for s in strings if re.match(r"_|fasttree\.", s)} - numpy_names - FILE_KEYS


def test_every_object_survives(objects, copier):
    for name, item in objects.items():
        if not (copier is copy.copy and name == "added attribute"):  # it refers to the original
            assert cases.summarize(copier(item)) == cases.summarize(item), name


def test_a_pickle_holds_no_private_name(objects):
    for name in objects.keys() - FOREIGN:
        cases.summarize(objects[name])
        assert private_names(objects[name]) == set(), name
    assert private_names(objects["subclass"]) == {"_note"}


def test_each_stable_name_finds_its_class():
    for name in MODULE_OF_CLASS:
        arguments = [None] * 3 if name == "RocCurve" else []
        assert type(ft.reconstruct(name, *arguments)).__name__ == name
    with pytest.raises(ValueError, match="has no Oak"):
        ft.reconstruct("Oak")


def test_a_pickle_of_a_later_format_is_refused(objects):
    model = objects["C45Classifier"]
    state = model.__getstate__()
    state[MODEL_KEY]["version"] += 1
    with pytest.raises(ValueError, match="needs a newer fasttree"):
        type(model)().__setstate__(state)


def continue_fit(model):
    """Add trees, or make another pass."""
    X = {name: cases.TRAINING_TABLE[name] for name in model.feature_names_in_}
    y = cases.target(cases.ROWS, hasattr(model, "predict_proba"))
    if hasattr(model, "partial_fit"):
        return model.partial_fit(X, y)
    return model.set_params(warm_start=True, n_estimators=6).fit(X, y)


CONTINUED = ["RandomForestRegressor", "BaggingClassifier", "RecallTreeClassifier"]
CONTINUED += ["GradientBoostingClassifier"]


@pytest.mark.parametrize("name", CONTINUED)
def test_a_fit_continues_from_a_pickle(name):
    model = cases.fit(cases.small_model(name))
    restored = COPIERS["pickle"](model)
    assert cases.summarize(continue_fit(restored)) == cases.summarize(continue_fit(model))


def test_a_pickle_remembers_which_constraints_its_trees_obey(copier):
    model = cases.fit(cases.small_model("RandomForestRegressor", monotonic_cst={"number": 1}))
    restored = copier(model.set_params(monotonic_cst={"number": -1}))
    with pytest.raises(ValueError, match="cannot add or reverse"):
        continue_fit(restored)
    assert len(continue_fit(restored.set_params(monotonic_cst={"number": 1})).trees_) == 6


def test_parameters_that_a_file_cannot_hold_survive(copier):
    from sklearn.model_selection import KFold

    model = ft.GradientBoostingRegressor(loss=cases.custom_loss, validation=KFold(2))
    restored = copier(cases.fit(model.set_params(n_estimators=2)))
    assert (restored.loss, restored.validation.n_splits) == (cases.custom_loss, 2)


def test_categories_that_a_file_omits_survive(copier):
    X = {"x": [0, 0, 1, 1], "unused": ["a", "b", "a", "b"]}
    model = ft.DecisionTreeRegressor().fit(X, X["x"])
    assert ft.backend.Predictor.of(copier(model)).categories(1) == ["a", "b"]


def test_metadata_requests_survive(objects, copier):
    model = copy.copy(objects["C45Classifier"]).set_fit_request(sample_weight="mass")
    assert copier(model).get_metadata_routing().fit.requests["sample_weight"] == "mass"


class WithSlot(ft.DecisionTreeRegressor):
    __slots__ = ("slot",)


class DropsLock(ft.DecisionTreeRegressor):
    def __getstate__(self):
        return {**super().__getstate__(), "lock": None}


class CopiesDict(ft.GradientBoostingRegressor):
    def __getstate__(self):
        return {**vars(self), "lock": None}


def test_a_subclass_may_have_slots():
    model = cases.fit(WithSlot(max_depth=1))
    model.slot = 7
    assert [copier(model).slot for copier in COPIERS.values()] == [7] * len(COPIERS)


@pytest.mark.parametrize("model", [DropsLock(), CopiesDict(n_estimators=2)], ids=repr)
def test_a_subclass_may_edit_its_state(model):
    expected = cases.summarize(cases.fit(model))
    model.lock = threading.Lock()
    assert cases.summarize(COPIERS["pickle"](model)) == expected


def test_a_subclass_may_restore_its_own_state(copier):
    model = cases.fit(cases.RestoresItself(max_depth=2))
    assert cases.summarize(copier(model)) == cases.summarize(model)


def test_load_pickle_refuses_private_objects_that_it_cannot_convert(load_pickle):
    data = pickle.dumps(cases.fit(CopiesDict(n_estimators=2)))
    with pytest.raises(pickle.UnpicklingError, match="CopiesDict holds private objects"):
        load_pickle(data)


def test_the_arrays_of_a_pickle_can_travel_out_of_band(objects):
    for name in "RandomForestRegressor", "target encoding", "RecallTreeClassifier", "rule list":
        buffers = []
        data = pickle.dumps(objects[name], 5, buffer_callback=buffers.append)
        restored = pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])  # read-only
        assert cases.summarize(restored) == cases.summarize(objects[name])


@pytest.mark.parametrize("archive", sorted(path.stem for path in ARCHIVES.glob("*.zip")))
def test_released_pickles_open_whole(archive, load_pickle):
    files, expected = read_archive(archive)
    for name, data in files.items():
        item = load_pickle(data)
        assert cases.summarize(item) == expected[name], name
        assert Path(name).stem in FOREIGN or not private_names(item), name
        assert cases.summarize(COPIERS["pickle"](item)) == expected[name], name


@pytest.mark.parametrize("archive", ["private-2", "private-3"])
@pytest.mark.parametrize("name", CONTINUED)
def test_a_fit_continues_from_an_old_pickle(archive, name, load_pickle):
    old = load_pickle(read_archive(archive)[0][f"{name}.pickle"])
    X, before = cases.table(cases.NEW_ROWS), copy.deepcopy(old)
    continue_fit(old)
    if hasattr(old, "trees_"):
        n_kept = len(before.trees_)
        assert len(old.trees_) == 2 * n_kept
        assert_array_equal(old.apply(X)[:, :n_kept], before.apply(X))
    else:
        assert not np.array_equal(old.predict_proba(X), before.predict_proba(X))


@pytest.mark.parametrize("archive", ["private-2", "private-3"])
def test_plain_pickle_either_fails_or_gives_the_whole_object(archive):
    files, expected = read_archive(archive)
    opened = set()
    for name in (name for name in files if name.endswith(".pickle")):
        try:
            item = pickle.loads(files[name])
        except (ImportError, AttributeError):
            continue
        opened.add(Path(name).stem)
        assert cases.summarize(item) == expected[name], name
    assert not opened & {*cases.ESTIMATOR_NAMES, "subclass", "rule list", "predictors"}


def test_plain_pickle_opens_pickles_with_public_names():
    files, expected = read_archive("public-3")
    for name in files:
        if name.endswith(".pickle") and name != "references.pickle":
            assert cases.summarize(pickle.loads(files[name])) == expected[name], name


@pytest.mark.parametrize(
    ("cls", "name"),
    [
        (ft.GradientBoostingRegressor, "train_loss_"),
        (ft.AdaBoostRegressor, "estimator_errors_"),
        (ft.DecisionTreeRegressor, "ccp_alpha_"),
        (ft.RandomForestRegressor, "feature_names_in_"),
    ],
)
def test_an_edited_or_deleted_attribute_stays_so(cls, name):
    X, y = {"x": np.arange(40)}, np.arange(40) % 7
    model = cls(random_state=0).fit(X, y)
    setattr(model, name, ["edited"])
    assert getattr(COPIERS["pickle"](model), name) == ["edited"]
    delattr(model, name)
    loaded = COPIERS["pickle"](model)
    assert not hasattr(loaded, name)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "data", [b"", b"\xfd7zXZ", b"\x1f\x8bnot gzip", pickle.dumps([1] * 9)[:-4]]
)
def test_load_pickle_refuses_a_damaged_or_foreign_file(data, tmp_path):
    (path := tmp_path / "file").write_bytes(data)
    with pytest.raises(pickle.UnpicklingError):
        ft.load_pickle(path)
