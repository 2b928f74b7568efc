"""Files of several versions of LightGBM and XGBoost, read without them; and damaged ones."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from fasttree._core.data.ubjson import parse_ubjson

FOLDER = Path(__file__).parents[1] / "models" / "imported"
FILES = sorted(path for path in FOLDER.iterdir() if path.suffix != ".expected")
LIGHTGBM = (FOLDER / "lightgbm-4.7-classes.txt").read_text()
XGBOOST = (FOLDER / "xgboost-3.2-dart.json").read_text()


@pytest.fixture
def load(tmp_path):
    def write_and_load(data):
        (tmp_path / "model").write_bytes(data if isinstance(data, bytes) else data.encode())
        return ft.from_model(tmp_path / "model")

    return write_and_load


def assert_as_recorded(model, path):
    record = json.loads(path.with_suffix(".expected").read_text())
    found = getattr(model, "predict_proba", model.predict)(np.array(record["rows"]))
    assert_allclose(found, record["estimates"], 1e-6 if "xgboost" in path.name else 1e-14)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_predicts_as_its_library_did(path):
    """Those that end in .model are fasttree's own files of the models of the same names."""
    assert_as_recorded((ft.load if path.suffix == ".model" else ft.from_model)(path), path)


def test_no_other_library_is_imported():
    code = "import sys, fasttree; [*map(fasttree.from_model, sys.argv[1:])]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, *FILES], text=True).split()
    assert not {"lightgbm", "xgboost", "sklearn", "pandas", "scipy"} & set(modules)


def test_windows_line_ends(load):
    assert_as_recorded(load(LIGHTGBM.replace("\n", "\r\n")), FOLDER / "lightgbm-4.7-classes.txt")


@pytest.mark.parametrize("name", ["lightgbm-4.7-frame.txt", "xgboost-3.2-frame.ubj"])
def test_a_file_that_is_cut_short_is_refused(name, load):
    data = (FOLDER / name).read_bytes().rstrip()
    for length in *range(0, len(data), 37), len(data) - 1:
        if re.search(
            rb"(?s)(end of parameters\n*|importances:(?!.*parameters).*\n)\Z", data[:length]
        ):
            continue  # LightGBM's own command ends a file there, and its early versions too
        with pytest.raises(ft.ModelFileError, match="cannot load"):
            load(data[:length])


@pytest.mark.parametrize(
    ("text", "pattern", "replacement", "message"),
    [
        (LIGHTGBM, r"left_child=\S+", "left_child=0", "a node's child is out of range"),
        (LIGHTGBM, r"right_child=\S+", "right_child=-99", "a node's child is out of range"),
        (LIGHTGBM, r"split_feature=\S+", "split_feature=5", "a split's column is out of range"),
        (LIGHTGBM, r"num_leaves=\d+", "num_leaves=2000000000", "leaf_value has the wrong length"),
        (LIGHTGBM, r"leaf_value=\S+", "leaf_value=one", "leaf_value must be numbers"),
        (LIGHTGBM, r"leaf_value=\S+", "leaf_value=nan", "finite"),
        (LIGHTGBM, r"max_feature_idx=4", "max_feature_idx=2000000000", "the limit is"),
        (LIGHTGBM, r"objective=\w+", "objective=novel", "does not support LightGBM's objective"),
        (LIGHTGBM, r"(?s)Tree=5.*(?=end of trees)", "", "its last round lacks trees"),
        (XGBOOST, r'"left_children":\[1', '"left_children":[2', "a node must have one parent"),
        (XGBOOST, r'"split_indices":\[\d', '"split_indices":[-3', "column is out of range"),
        (XGBOOST, r'"num_class":"0"', '"num_class":"2000000000"', "each output must have trees"),
        (XGBOOST, r'"num_feature":"5"', '"num_feature":"9999999"', "num_feature varies"),
        (XGBOOST, r'"base_score":"[^"]*"', '"base_score":"2"', "base_score is out of range"),
        (XGBOOST, r'"tree_info"', '"other"', "damaged, or not a model"),
    ],
    ids=lambda value: value[:20],
)
def test_damage_is_named(text, pattern, replacement, message, load):
    with pytest.raises(ft.ModelFileError, match=message):
        load(re.sub(pattern, replacement, text, count=1))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps({}), "it is a pickle"),
        (b"binf" + bytes(99), "XGBoost's old binary format"),
        (b"a,b\n1,2\n", "not a model of fasttree, LightGBM or XGBoost"),
        (b'{"a":' + b"[" * 100_000, "damaged, or not a model"),
        (b"{i\x01a" + b"[" * 100_000, "no value can start at byte"),
        (b"{i\x01a[$d#L" + (2**60).to_bytes(8), "it ends in the middle of a value"),
        (b"{i\x01a[$Z#L" + (2**60).to_bytes(8), "an array's type is not a number's"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(data, message, load):
    with pytest.raises(ft.ModelFileError, match=message):
        load(data)


@pytest.mark.parametrize(("marker", "code"), list(zip("iUIlL", "bBhiq", strict=True)))
def test_ubjson_integers_keep_their_sign_and_a_cut_one_is_refused(marker, code):
    limits = np.iinfo(code)
    for value in limits.min, 0, 1, limits.max:
        data = marker.encode() + np.array(value, ">" + code).tobytes()
        assert parse_ubjson(data) == value
        with pytest.raises(ValueError, match="ends in the middle"):
            parse_ubjson(data[:-1])


@pytest.mark.parametrize("start", [b"[$D#", b"[#", b"{#", b"S"])
def test_a_ubjson_count_beyond_the_data_is_refused(start):
    for count in 2**61, 2**63 - 1:
        with pytest.raises(ValueError, match="it is damaged"):
            parse_ubjson(start + b"L" + count.to_bytes(8) + b"Z" * 9)


def test_ubjson_that_xgboost_does_not_write():
    data = b"{#i\x02U\x01a[ZTFCxI\xff\xfe]i\x01b[#i\x02Si\x02\xc3\xa9D" + bytes(8)
    assert parse_ubjson(data) == {"a": [None, True, False, "x", -2], "b": ["é", 0.0]}


def test_load_says_what_opens_such_a_file():
    with pytest.raises(ft.ModelFileError, match="from_model"):
        ft.load(FOLDER / "xgboost-3.2-dart.json")
