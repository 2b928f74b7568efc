"""The command's report does not overrate a model that has memorised dependent rows."""

import re

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree._cli.models import MODELS
from fasttree._evaluation import batched
from helpers.commands import refusal, succeed

pytest.importorskip("duckdb")

FIT = "fit", "table.csv", "-t", "y"
UNPRUNED = "--set=ccp_alpha=0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(n_people, n_rows_each, jitter):
    """Adjacent rows of each person. The label is a coin toss, so half of new people are missed."""
    rng = np.random.default_rng(0)
    person = np.arange(n_people).repeat(n_rows_each)
    traits = rng.normal(size=(n_people, 4))[person] + jitter * rng.normal(size=(len(person), 4))
    frame = pd.DataFrame(traits, columns=list("abcd"))
    return frame.assign(person=person, y=rng.choice(["no", "yes"], n_people)[person])


def accuracy(frame, *options):
    frame.to_csv("table.csv", index=False)
    return float(re.search(r"accuracy +([\d.]+)", succeed(*FIT, *options).out)[1])


def test_duplicates_of_a_row_stay_in_one_fold():
    frame = people(400, 2, jitter=0).drop(columns="person").sample(frac=1, random_state=0)
    assert accuracy(frame, UNPRUNED) == pytest.approx(0.5, abs=0.1)


def test_adjacent_groups_are_noticed():
    frame = people(200, 8, jitter=0.01).drop(columns="person")
    assert accuracy(frame, UNPRUNED) == pytest.approx(0.5, abs=0.1)


def test_scattered_groups_stay_whole_if_they_are_named():
    frame = people(200, 8, jitter=0.01).sample(frac=1, random_state=0)
    assert accuracy(frame, UNPRUNED, "--groups=person") == pytest.approx(0.5, abs=0.1)


def test_the_groups_reach_the_model_and_are_no_feature():
    frame = people(100, 6, jitter=0.1).sample(frac=1, random_state=0)
    frame["a"] += 2 * (frame["y"] == "yes")
    frame.iloc[::50, -1] = None
    frame.to_csv("table.csv", index=False)
    assert "by --groups" in succeed(*FIT, "--groups=person", "--folds=0", "--save=m.ftree").out
    known = frame.dropna()
    X, y = known[list("abcd")], known["y"]
    model = ft.DecisionTreeClassifier(ccp_alpha="cv_1se", random_state=0)
    saved = ft.load("m.ftree").to_text()
    assert saved == model.fit(X, y, groups=known["person"]).to_text()
    assert saved != model.fit(X, y).to_text()
    X.to_csv("new.csv", index=False)
    assert len(succeed("predict", "m.ftree", "new.csv").rows) == len(X) + 1


@pytest.mark.parametrize("model", [name for name in MODELS if name != "isolation-forest"])
def test_every_model_that_is_cross_validated_can_be_given_groups(model):
    people(10, 3, jitter=1).to_csv("table.csv", index=False)
    result = succeed(*FIT, "--groups=person", "--folds=2", "--model", model)
    assert "2 folds of 10 groups" in result.out


def test_reports_are_the_same_when_probabilities_are_scored_in_blocks(monkeypatch):
    frame = people(100, 1, jitter=0)
    frame.assign(y=np.rint(2 * frame["a"])).to_csv("table.csv", index=False)
    commands = (*FIT, "--set=max_depth=2", "--save=m.ftree"), ("evaluate", "m.ftree", "table.csv")
    whole = [succeed(*command).out for command in commands]
    monkeypatch.setattr(batched, "_CELLS_PER_BATCH", 50)
    monkeypatch.setattr(batched, "_MAX_UNBATCHED_CLASSES", 2)
    assert batched.needs_batches(100, ft.load("m.ftree").n_classes_)
    assert [succeed(*command).out for command in commands] == whole


def test_groups_that_cannot_make_folds_are_refused():
    people(3, 4, jitter=1).assign(site="x", ward=[None, *range(11)]).to_csv(
        "table.csv", index=False
    )
    assert "3 groups cannot make 5 folds" in refusal(*FIT, "--groups=person")
    assert "every row in the same group" in refusal(*FIT, "--groups=site")
    assert "'ward' is missing in 1 row" in refusal(*FIT, "--groups=ward")
    assert "the target cannot" in refusal(*FIT, "--groups=y")
    assert "of 12 groups" in succeed(*FIT, "--groups=person", "--groups=a").out
