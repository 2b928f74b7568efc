"""The command with several targets."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fasttree as ft
from helpers.commands import refusal, succeed

pytest.importorskip("duckdb")


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, b, noise = np.random.default_rng(0).normal(size=(3, 120)).round(3)
    frame = pd.DataFrame({"a": a, "b": b, "p": np.where(a > noise, "yes", "no"), "q": 1 * (b > 0)})
    frame = frame.assign(u=a + noise, v=b - noise, rare=np.where(np.arange(120) == 50, "y", "n"))
    frame.loc[3, ["p", "u"]] = None
    frame.to_csv("t.csv", index=False)
    return frame


def fit(targets, *options):
    others = {"p", "q", "rare", "u", "v"} - set(targets)
    flags = [f"--target={name}" for name in targets] + [f"--drop={name}" for name in others]
    out = succeed("fit", "t.csv", *flags, "--save=m.ftree", "--folds=2", *options).out
    return out, ft.load("m.ftree")


def predict(*options):
    return pd.read_csv(io.StringIO(succeed("predict", "m.ftree", "t.csv", *options).out))


@pytest.mark.parametrize("options", [[], ["--model=boosting", "--set=n_estimators=5"]], ids=str)
def test_several_labels(frame, options):
    out, model = fit(targets := ["q", "p", "rare"], *options)
    assert "119 rows, 3 labels" in out
    found = predict("--probabilities")
    assert (found[targets].to_numpy(str) == model.predict(frame[["a", "b"]]).astype(str)).all()
    assert_allclose(found["probability_p_yes"], model.predict_proba(frame[["a", "b"]])[1][:, 1])
    known = frame.dropna()
    expected = ft.evaluate(model, known[["a", "b"]], known[targets]).scores
    for flags in ([], ["-tp", "-trare", "-tq"]):
        report = json.loads(succeed("evaluate", "m.ftree", "t.csv", "--json", *flags).out)
        assert report["scores"] == pytest.approx(expected)
        assert list(report["per_label"]) == targets


def test_several_outputs(frame):
    model, known = fit(["v", "u"])[1], frame.dropna()
    assert_allclose(predict()[["v", "u"]], model.predict(frame[["a", "b"]]))
    assert list(predict("--name=z")) == ["z_0", "z_1"]
    report = json.loads(succeed("evaluate", "m.ftree", "t.csv", "--json").out)
    assert report["scores"]["r2"] == pytest.approx(
        model.score(known[["a", "b"]], known[["v", "u"]])
    )
    assert "has 2 outputs; pass one --target" in refusal("evaluate", "m.ftree", "t.csv", "-tu")


@pytest.mark.usefixtures("frame")
def test_refusals():
    assert "the targets need one task" in refusal("fit", "t.csv", "-tp", "-tu")
    assert "Several labels are for CART" in refusal("fit", "t.csv", "-tp", "-tq", "--model=c45")
