"""One row's decision path as text, and the display of an ensemble's trees."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from helpers.trees import KINDS, fit, halves


@pytest.mark.parametrize("kind", KINDS)
def test_a_path_ends_where_the_row_does(kind):
    model, X = fit(kind), halves(kind)[1][0]
    for i in range(12):
        row = X[i : i + 1]
        lines, end = model.describe_path(row).splitlines(), model.apply(row)[0]
        whole = next(n for n, line in enumerate(lines) if re.search("so the row|^Prediction", line))
        assert whole == model.tree_.node_depth[end] + 1
        prediction = (
            lines[-1].removeprefix("Prediction: ").partition(", with")[0].strip("[]").split(",")
        )
        assert list(map(float, prediction)) == pytest.approx(model.predict(row).ravel(), rel=1e-5)


def test_the_branches_of_a_fractional_row_add_up_to_its_probability():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    model = ft.C45Classifier(min_samples_leaf=10).fit(X, X.sum(axis=1) > rng.normal(size=300))
    n_nested = 0
    for row in X.mask(rng.random(X.shape) < 0.5)[:30].to_dict("records"):
        text = model.describe_path(row)
        lines, fractions, total = text.splitlines(), {0: 1.0}, 0
        for line, following in itertools.pairwise(lines):
            level = line.count("|")
            if part := re.search(r"([\d.]+)% as if", line):
                level += 1
                fractions[level] = float(part[1]) / 100
            outcome = re.search(r": (True|False) \(([\d.]+)%", line)
            if outcome and re.search("as if|^Prediction", following):
                fraction = float(outcome[2]) / 100
                total += fractions[level] * (fraction if outcome[1] == "True" else 1 - fraction)
        assert total == pytest.approx(model.predict_proba(row)[0, 1], abs=0.003)
        n_nested += text.count("is divided") > 1
    assert n_nested


def test_id3_stops_at_a_value_that_has_no_branch():
    model = ft.ID3Classifier().fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
    assert model.describe_path({"sky": "fog"}).splitlines() == [
        "all rows: go (66.7% of 3 rows)",
        "sky is missing or has no branch, so the row stops here",
        "Prediction: go, with probability 66.7%",
    ]


def test_only_one_row_is_taken():
    with pytest.raises(ValueError, match="X must be one row; got 200"):
        fit("classes").describe_path(halves("classes")[0][0])


def test_every_ensemble_has_members_to_show(estimator):
    X, y = halves("ignored")[0][:2]
    X = X.drop(columns="name")
    estimator.fit(X, y)
    if not hasattr(estimator, "trees_"):
        with pytest.raises(TypeError, match="must be a fasttree ensemble"):
            ft.plots.member(estimator, 0)
        return
    member, tree = ft.plots.member(estimator, -1), estimator.trees_[-1]
    assert (
        member.to_dot().count(" -> ") == member.to_html().count("<small>#") - 1 == tree.n_nodes - 1
    )
    if hasattr(estimator, "estimators_"):
        assert member.describe_path(X[:1]) == estimator.estimators_[-1].describe_path(X[:1])
    with pytest.raises(ValueError, match="index must be"):
        ft.plots.member(estimator, len(estimator.trees_))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_boostings_members_add_up_and_name_their_derived_columns(n_classes):
    rng = np.random.default_rng(0)
    towns = rng.integers(0, 60, 1500)
    X = pd.DataFrame({"noise": rng.random(1500), "town": [f"town {i}" for i in towns]})
    chances = rng.dirichlet(np.ones(n_classes), 60)[towns].cumsum(axis=1)
    y = np.array(list("abc"))[(rng.random((1500, 1)) > chances).sum(axis=1)]
    model = ft.GradientBoostingClassifier(n_estimators=6, target_statistics=True, random_state=0)
    model.fit(X, y)
    scores, n_checked = dict.fromkeys("b" if n_classes == 2 else "abc", 0), 0
    at = pd.Series(y == "a").groupby(towns).transform("mean").argmax()
    row, alike = X[at : at + 1], y[towns == towns[at]]
    for i in range(len(model.trees_)):
        path = ft.plots.member(model, i).describe_path(row)
        scores[re.search(r"of class (\w)", path)[1]] += float(
            re.search(r"Prediction: (.*)", path)[1]
        )
        for label, sign, bound in re.findall(r"frequency of (\w) by town (<=|>) ([\d.]+)", path):
            excess = np.mean(alike == label) - float(bound)
            if abs(excess) > 0.15:  # the encoding is shrunk towards the overall mean
                assert (excess > 0) == (sign == ">")
                n_checked += 1
    assert list(scores.values()) == pytest.approx(model.decision_function(row).ravel(), abs=1e-4)
    assert n_checked
