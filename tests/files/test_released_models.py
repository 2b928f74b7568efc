"""Files that earlier releases wrote open whole, and predict as they did.

`models/VERSION` holds one file per estimator and what each predicted. They are never rewritten.
Run this module to add the files that the current format version lacks.
"""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from conftest import ESTIMATORS
from fasttree._files.archive import VERSION
from helpers.tables import with_depth

FOLDER = Path(__file__).parent / "models"


def table(rows):
    """Every kind of column, with gaps, by arithmetic that no library's version can change."""
    columns = {
        "number": [i * 37 % 101 / 10 for i in rows],
        "huge": [2**62 + i * 7 % 13 for i in rows],
        "flag": [i % 5 < 2 for i in rows],
        "word": [f"w{i * 3 % (4 if i < 120 else 5)}" for i in rows],
        "day": [dt.date(2024, 1, 1) + dt.timedelta(i * 11 % 29) for i in rows],
        "empty": [None for _ in rows],
        # Files before format 3 do not use these.
        "price": [f"{i * 13 % 31}.{i % 7}00,5 €" if i * 13 % 31 else "?" for i in rows],
        "placed": [f"{i * 5 % 28 + 1}/{i % 12 + 1}/2024" for i in rows],
        "firm": [f"firm {i if i % 3 else i % 2}" for i in rows],
    }
    return {
        name: [
            None if (i + 3 * k) % 17 == 0 else value for i, value in zip(rows, values, strict=True)
        ]
        for k, (name, values) in enumerate(columns.items())
    }


def record(model):
    fresh = table(range(100, 140))
    estimates = getattr(model, "predict_proba", model.predict)(fresh)
    found = {"labels": model.predict(fresh).tolist(), "estimates": estimates.tolist()}
    if getattr(model, "keep_targets", False):
        found["intervals"] = model.predict_interval(fresh).tolist()
    if getattr(model, "oob_importance", False):
        found["importances"] = model.oob_importances_.tolist()
    return found


def fitted(cls):
    """A small model that has everything that its file can hold."""
    i = np.arange(120)
    y = (i * 37 % 101 > 50) * 1 + (i * 7 % 13 > 6) + (i * 3 % 4 == 1) + (i * 11 % 29 > 20)
    y = (y + (i * 13 % 31 > 15) + (i % 12 > 5) + (i % 3 > 0)) * 4 // 7
    model = with_depth(cls(), 4)
    params = dict.fromkeys(["bootstrap", "oob_score", "oob_importance", "keep_targets"], True)
    params |= {"n_estimators": 3, "random_state": 0}
    model.set_params(**{name: params[name] for name in params.keys() & model.get_params()})
    labels = np.array(list("abcde"))[y] if hasattr(model, "predict_proba") else y
    return model.fit(table(range(120)), labels)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.ftree")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_released_file_predicts_as_it_did(path):
    model = ft.load(path)
    assert type(model).__name__ == path.stem
    found, expected = record(model), json.loads(path.with_suffix(".json").read_text())
    assert found["labels"] == expected["labels"]
    slack = 1e-14 if path.stem == "AdaBoostClassifier" else 0  # NumPy's `exp` varies with the CPU
    assert_allclose(found["estimates"], expected["estimates"], rtol=slack)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_file_of_format_2_reads_text_as_it_did(saved_again, tmp_path):
    """The release that wrote the file gave these answers."""
    model = ft.load(FOLDER / "text" / "format-2.model")
    if saved_again:
        model.save(tmp_path / "model")
        model = ft.load(tmp_path / "model")
    recorded = json.loads((FOLDER / "text" / "format-2.json").read_text())
    for row, expected in recorded:
        if expected is None:
            with pytest.raises(ValueError, match="when the model was fitted"):
                model.predict(row)
        else:
            assert model.predict(row) == expected


def test_every_estimator_has_a_file_of_the_current_format():
    kept = {path.stem for path in FOLDER.glob(f"{VERSION}/*.ftree")}
    assert kept == {cls.__name__ for cls in ESTIMATORS}


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_a_file_written_today_would_pass(estimator, tmp_path):
    model = fitted(type(estimator))
    model.save(tmp_path / "model")
    assert record(ft.load(tmp_path / "model")) == json.loads(json.dumps(record(model)))


if __name__ == "__main__":
    for cls in ESTIMATORS:
        path = FOLDER / str(VERSION) / f"{cls.__name__}.ftree"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            (model := fitted(cls)).save(path)
            path.with_suffix(".json").write_text(json.dumps(record(model)) + "\n")
