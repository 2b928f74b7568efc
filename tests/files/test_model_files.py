"""A saved model comes back whole, and no other file is mistaken for one."""

import copy
import datetime as dt
import errno
import json
import os
import pickle
import zipfile
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree._files.archive import VERSION
from fasttree._tree.layout import DTYPES

N_ROWS = 60
STEP = np.arange(N_ROWS) % 6
NOISE = np.random.default_rng(0).normal(size=(N_ROWS, 2))
COLUMNS = {
    "float32": STEP.astype(np.float32) / 7,
    "missing and infinite": np.array([-np.inf, 0.1, np.nan, 0.2, 1e300, np.inf])[STEP],
    "past 2**53": 2**62 + STEP,
    "past 2**63": 2**63 + STEP.astype(np.uint64),
    "boolean": pd.array([True, False, None] * 20),
    "text": np.array(["a", "é", "\n", "'", "樹", None])[STEP],
    "numbers as text": STEP.astype(str),
    "declared": pd.Categorical.from_codes(STEP - 1, [9, "unused", 2.5, np.inf, "b", 2**70]),
    "intervals": pd.cut(STEP, 3),
    "date": np.datetime64("2024-02-27") + STEP.astype("m8[D]"),
    "nanoseconds": np.datetime64("2024-02-27", "ns") + STEP.astype("m8[ns]"),
    "zoned": pd.to_datetime(STEP, unit="h", utc=True).tz_convert("Asia/Tokyo"),
    "duration": STEP.astype("m8[ms]"),
    "time of day": [dt.time(hour) for hour in STEP],
    "empty": np.full(N_ROWS, np.nan),
}
# Pairs that can serve as labels and as column names.
PAIRS = [
    ["no", "樹\n"],
    [False, True],
    [-1, 2**70],
    [b"\x00a", b"\xff"],
    [(1, "a"), (1, ("b", None))],
    [1, "1"],
    [frozenset({1, 2}), frozenset()],
    [Decimal("1.00"), Decimal(2)],
    [Fraction(1, 3), Fraction(2)],
    [UUID(int=1), UUID(int=2)],
    [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
    [dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in (1, 2)],
    [dt.time(1), dt.time(2)],
    [dt.timedelta(-1), dt.timedelta(microseconds=1)],
    [pd.Interval(0, 0.5), pd.Interval(0.5, np.inf)],
]
LABEL_DTYPES = ["?", "i1", ">i4", "u8", "f4", "U5", "S3", "T", "M8[D]", "M8[ns]", "m8[s]"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ftree"


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame({name: COLUMNS[name] for name in ("text", "date", "boolean", "empty")})


@pytest.fixture(scope="module", params=["classifier", "regressor", "c45", "id3"])
def model(request, table):
    """A small model with splits on categories, times and numbers."""
    X = table.assign(noise=NOISE[:, 0])
    if request.param == "regressor":
        return ft.DecisionTreeRegressor(max_depth=3).fit(X, NOISE + 3 * np.sin(STEP * 2)[:, None])
    cls = {"c45": ft.C45Classifier, "id3": ft.ID3Classifier}.get(
        request.param, ft.DecisionTreeClassifier
    )
    y = np.array(["p", "q", "r"])[(STEP + (NOISE[:, 0] > 1)) % 3]
    if request.param != "classifier":  # or C4.5 would have no use for the text
        X = X.assign(date=X["date"][0], boolean=NOISE[:, 1] > 0)
    return cls(max_depth=3, class_weight={"p": 2}).fit(X, y)


def behaviour(model, X):
    """All that a fitted model shows, in a form where equal means the same types and bits."""
    fitted = {name: getattr(model, name, None) for name in dir(model) if name.endswith("_")}
    arrays = {
        **{name: value for name, value in fitted.items() if name[0] != "_" and name != "tree_"},
        **model.tree_.arrays,
        "leaves": model.apply(X),
        "predictions": model.predict(X),
        "estimates": getattr(model, "predict_proba", model.predict)(X),
    }
    shown = {name: exactly(value) for name, value in arrays.items()}
    return {**shown, "class": type(model), "text": model.to_text()}


def exactly(value):
    if not isinstance(value, np.ndarray):
        return repr(value)
    return value.dtype, value.shape, repr(list(value)) if value.dtype.hasobject else value.tobytes()


def assert_survives(model, X, path):
    model.save(path)
    saved, loaded = path.read_bytes(), ft.load(path)
    assert behaviour(loaded, X) == behaviour(model, X)
    loaded.save(path)
    assert path.read_bytes() == saved
    return loaded


def test_a_model_survives(model, table, path):
    assert {ft.Tree.THRESHOLD, ft.Tree.CATEGORY_SET} < set(model.tree_.kind)
    assert_survives(model, table.assign(noise=NOISE[:, 0]), path)


@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.DecisionTreeRegressor])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_survives(kind, cls, path):
    X = pd.DataFrame({kind: COLUMNS[kind], "noise": NOISE[:, 0]})
    model = cls().fit(X, STEP)
    assert (0 in model.tree_.feature) == (kind != "empty")
    loaded = assert_survives(model, X, path)
    for row in X[:6].to_dict("records"):
        assert loaded.apply(row) == model.apply(row)


def test_ignored_columns_survive(path):
    X = pd.DataFrame({"name": [f"person {i}" for i in range(N_ROWS)], "step": STEP})
    with pytest.warns(ft.IgnoredColumnsWarning):
        model = ft.DecisionTreeRegressor().fit(X, NOISE)
    assert assert_survives(model, X[["step"]], path).ignored_features_ == ["name"]


def test_a_lone_leaf_survives(path):
    assert_survives(ft.DecisionTreeClassifier().fit(NOISE, ["only"] * N_ROWS), NOISE, path)


@pytest.mark.parametrize("pair", PAIRS, ids=repr)
def test_labels_and_names_keep_their_types(pair, path):
    X = pd.DataFrame(NOISE, columns=pd.Index(pair, dtype=object, tupleize_cols=False))
    model = ft.DecisionTreeClassifier().fit(X, pd.Series(pair * 30, dtype=object))
    assert_survives(model, X.iloc[:, ::-1], path)  # reversed, so that the names must match


@pytest.mark.parametrize("dtype", LABEL_DTYPES)
def test_labels_keep_their_dtype(dtype, path):
    model = ft.DecisionTreeClassifier().fit(NOISE, STEP.astype(dtype))
    assert_survives(model, NOISE, path)


@pytest.mark.parametrize(
    "params",
    [
        {"criterion": "entropy", "max_depth": np.int8(3), "min_samples_leaf": 0.1, "n_jobs": 2},
        {"min_impurity_decrease": np.inf, "max_features": np.float32(0.3), "random_state": 2**63},
        {"class_weight": {0: Fraction(1, 3), np.int64(1): 2.0}, "monotonic_cst": {"b": -1}},
        {"categorical_features": np.array([True, False]), "monotonic_cst": (0, 1)},
        {"categorical_features": {"a"}, "class_weight": "balanced"},
    ],
    ids=", ".join,
)
def test_parameters_keep_their_types(params, path):
    X = {"a": STEP, "b": NOISE[:, 0]}
    model = ft.DecisionTreeClassifier(**params).fit(X, STEP % 2)
    assert repr(assert_survives(model, X, path).get_params()) == repr(model.get_params())


@pytest.mark.parametrize("names", [pd.Index(["a"]), {"a": 1}.keys(), np.array(["a"], "T")], ids=str)
def test_other_collections_keep_their_items(names, path):
    X = {"a": STEP}
    model = ft.DecisionTreeClassifier(categorical_features=names).fit(X, STEP)
    assert list(assert_survives(model, X, path).categorical_features) == ["a"]


def test_a_generator_carries_on_where_it_was(path):
    generator = np.random.RandomState(0)
    model = ft.DecisionTreeClassifier(max_features=1, random_state=generator).fit(NOISE, STEP)
    assert assert_survives(model, NOISE, path).random_state.bytes(16) == generator.bytes(16)


def test_a_subclass_loads_as_the_class_that_it_extends(path):
    class Stump(ft.DecisionTreeRegressor):
        def __init__(self):
            super().__init__(max_depth=1)

    Stump().fit(NOISE, STEP).save(path)
    assert repr(ft.load(path)) == "DecisionTreeRegressor(max_depth=1)"


def test_equal_models_give_equal_bytes(tmp_path):
    X = np.tile(STEP[:, None], 9)
    for name, columns in ("first", [0, 8]), ("second", [8, 0]):  # equal sets in unequal order
        ft.DecisionTreeRegressor(categorical_features=set(columns)).fit(X, STEP).save(
            tmp_path / name
        )
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    with zipfile.ZipFile(tmp_path / "first") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}


def unpack(model, path):
    """The header and arrays of a model's file, read as docs/model-files.md says."""
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop("model.json"))
    header["arrays"] = {}  # they only say how the tree prints, and are optional
    names = (name.removeprefix("trees/") for name in members if not name.startswith("arrays/"))
    return header, {n: np.frombuffer(members[f"trees/{n}"], "<" + DTYPES[n]) for n in names}


def pack(path, header, arrays, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(header))
        for name, array in arrays.items():
            archive.writestr(f"trees/{name}", array.tobytes())


def test_a_file_is_only_json_and_raw_arrays(model, path):
    header, arrays = unpack(model, path)
    assert (header["format"], header["estimator"]) == ("fasttree model", type(model).__name__)
    np.testing.assert_equal(arrays, model.tree_.arrays)


@pytest.mark.parametrize(
    "value",
    [
        object(),
        1j,
        np.complex64(1j),
        np.zeros((2, 2), object),
        np.array(1),
        np.zeros(1, "i4,i4"),
        np.random.RandomState(np.random.PCG64(0)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_could_not_be_loaded_is_not_saved(value, path):
    model = ft.DecisionTreeRegressor().fit(NOISE, STEP).set_params(random_state=value)
    with pytest.raises(TypeError, match="cannot save"):
        model.save(path)
    assert not any(path.parent.iterdir())


def test_long_doubles_are_saved_exactly_or_refused(path):
    model = ft.DecisionTreeRegressor(max_features=np.longdouble(1) / 3).fit(NOISE, STEP)
    if np.dtype(np.longdouble).itemsize > 8:
        with pytest.raises(TypeError, match="cannot save"):
            model.save(path)
    else:
        assert assert_survives(model, NOISE, path).max_features == model.max_features


def test_an_unfitted_model_is_not_saved(path):
    with pytest.raises(ft.NotFittedError):
        ft.DecisionTreeClassifier().save(path)
    assert not path.exists()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("step", ["zipfile.ZipFile.writestr", "os.fsync", "os.replace"])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(step, error, model, path, monkeypatch):
    def fail(*_, **__):
        raise error

    path.write_bytes(b"old")
    monkeypatch.setattr(step, fail)
    with pytest.raises(type(error)):
        model.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_errors_of_the_file_system_name_the_path(model, tmp_path):
    for use in model.save, ft.load:
        with pytest.raises(FileNotFoundError, match=r"absent.*model\.ftree"):
            use(tmp_path / "absent" / "model.ftree")


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_saving_over_a_file_keeps_its_permissions_and_links(model, path):
    path.touch(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert ft.load(path).to_text() == model.to_text()


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
@pytest.mark.parametrize("make", ["mkdir", "mkfifo"])
def test_only_an_ordinary_file_is_replaced(make, model, path):
    getattr(os, make)(path)
    with pytest.raises(OSError, match="not an ordinary file"):
        model.save(path)
    assert not path.is_file()


def test_a_truncated_file_is_refused(model, path):
    model.save(path)
    size = path.stat().st_size
    for length in [*range(size - 1, 0, -37), 0]:
        os.truncate(path, length)
        with pytest.raises(ft.ModelFileError, match=r"model\.ftree.*damaged"):
            ft.load(path)


def test_a_flipped_bit_is_noticed_or_harmless(model, path):
    model.save(path)
    whole, n_refused = path.read_bytes(), 0
    for bit in np.random.default_rng(0).integers(8 * len(whole), size=300).tolist():
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            loaded = ft.load(path)
        except ft.ModelFileError:
            n_refused += 1
        else:
            loaded.save(path)
            assert path.read_bytes() == whole
    assert n_refused > 100


@pytest.mark.parametrize(
    "write",
    [
        lambda file, model: pickle.dump(model, file),
        lambda file, model: np.savez(file, **model.tree_.arrays),
        lambda file, model: file.write(model.to_text().encode()),
    ],
    ids=["pickle", "npz", "text"],
)
def test_a_foreign_file_is_refused(write, model, path):
    with path.open("wb") as file:
        write(file, model)
    with pytest.raises(ft.ModelFileError, match="not a model"):
        ft.load(path)


def test_unbounded_compression_is_refused(model, path):
    pack(path, *unpack(model, path), zipfile.ZIP_BZIP2)
    with pytest.raises(ft.ModelFileError, match="compression"):
        ft.load(path)


def edited(node, keys, value):
    """A copy of some JSON with the entry at the end of `keys` replaced."""
    if not keys:
        return value
    node = copy.copy(node)
    node[keys[0]] = edited(node[keys[0]], keys[1:], value) if keys[1:] else value
    return node


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["format"], "another model", "not a fasttree model"),
        (["version"], VERSION + 1, "needs a newer fasttree"),
        (["version"], 0, "not a known one"),
        (["estimator"], "os.system", "has no os.system"),
        (["params"], {"colour": 1}, "Invalid parameter 'colour'"),
        (["params", "max_depth"], {"pickle": "gASV"}, "unknown type 'pickle'"),
        (["params", "max_depth"], {"array": ["|V500000000", ["a"]]}, "array of dtype"),
        (["params", "max_depth"], {"array": ["<U9", [["a"], ["b"]]]}, "not flat"),
        (["params", "random_state"], {"random_state": ["MT19937", [1] * 624, 999]}, "range"),
        (["names", 1], "text", "names do not match"),
        (["features", 0, "categories"], ["a", "a"], "distinct"),
        (["features", 0, "categories"], [], "category that its column lacks"),
        (["features", 0, "categories", 0], ["a"], "distinct"),
        (["features", 0], None, "does not match the type of its column"),
        (["features", 1, "unit"], "fortnight", "unknown unit"),
        (["features", 2, "boolean"], {"array": ["<i8", [1, 2]]}, "true or false"),
        (["classes"], ["p", "q", "r"], "not an array"),
        (["n_values", 0], 9, "lacks an output|value for each class"),
        (["lengths", "weight", 0], 10**12, "length that its header gives"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_edited_header_is_refused_with_the_cause(keys, value, message, model, path):
    header, arrays = unpack(model, path)
    pack(path, edited(header, keys, value), arrays)
    with pytest.raises(ft.ModelFileError, match=message):
        ft.load(path)


def refused_or_works(path, table):
    """Whether the file is refused. If it is not, its model must do all that a model does."""
    try:
        model = ft.load(path)
    except ft.ModelFileError:
        return True
    # An edit may have renamed a column or changed its kind, but any column may be empty.
    shown = behaviour(model, np.full((1, model.n_features_in_), np.nan))
    assert shown["text"]
    try:
        leaves = model.apply(table.assign(noise=NOISE[:, 0]))
    except ValueError as error:
        if "column" not in str(error):
            raise
    else:
        tree = model.tree_
        assert ((tree.kind == tree.LEAF) | (tree.missing_child < 0))[leaves].all()
    return False


def key_paths(node, keys=()):
    yield keys
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from key_paths(node[key], (*keys, key))


def test_any_edit_of_the_header_is_refused_or_works(model, table, path):
    header, arrays = unpack(model, path)
    values = [None, True, -1, 0, 2**63, 1.5, "", "a", [], [[]], {}, {"float": "nan"}, {"tuple": []}]
    rng, outcomes = np.random.default_rng(0), set()
    for keys in key_paths(header):
        if keys[:1] == ("params",) and keys[1:]:  # checked when used, as after set_params
            continue
        for i in rng.permutation(len(values))[:4]:
            pack(path, edited(header, keys, values[i]), arrays)
            outcomes.add(refused_or_works(path, table))
    assert outcomes == {False, True}


def test_any_edit_of_the_arrays_is_refused_or_works(model, table, path):
    header, arrays = unpack(model, path)
    rng, outcomes = np.random.default_rng(0), set()
    for name, array in arrays.items():
        if array.dtype.kind == "f":
            values = [0, -1, 2, 2.0**63, 1e-320, 1e308, -1e300, np.inf, np.nan]
        else:
            values = [0, 1, 2, 64, np.iinfo(array.dtype).min, np.iinfo(array.dtype).max]
            values += [ft.Tree.EVERY_CHILD, ft.Tree.NO_CHILD] * (name == "missing_child")
        for value in values:
            for index in 0, rng.integers(len(array)):
                pack(path, header, edited(arrays, [name, index], value))
                outcomes.add(refused_or_works(path, table))
    assert outcomes == {False, True}


def test_a_parameter_that_cannot_be_compared_is_refused(tmp_path):
    model = ft.RandomForestRegressor(n_estimators=1).fit([[0], [1]], [0, 1])
    model.set_params(max_depth=Decimal("sNaN")).save(tmp_path / "model")
    with pytest.raises(ft.ModelFileError, match="signalling NaN"):
        ft.load(tmp_path / "model")
