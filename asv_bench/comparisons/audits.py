"""Indirect influence against the BlackBoxAuditing package, and the cost of model extraction."""

import contextlib
import importlib
import io
import json
import os
import random
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks import datasets
from results import Report
from sklearn import linear_model, pipeline, preprocessing
from sklearn import tree as sklearn_tree

import fasttree as ft

from .timing import time_interleaved

N_AUDITED, N_TIMED = 3000, 1000
N_GIVEN, N_HELD_OUT = 8000, 4000
SURROGATE_DATASETS = (
    *("adult", "magic", "letter", "electricity", "california_housing", "diamonds"),  # tuned on
    *("bank_marketing", "credit_default", "covertype_50k", "bike_hourly", "king_county_houses"),
)


def adult(only_categories=False):
    """Return a model and test rows. Missing values become a category, which the package needs."""
    X, y = datasets.load("adult")
    names = X.select_dtypes("category").columns
    for name in names:
        X[name] = X[name].cat.add_categories("?").fillna("?")
    X = X[names] if only_categories else X
    model = ft.C45Classifier(n_jobs=1).fit(X[N_AUDITED:], y[N_AUDITED:])
    return model, X[:N_AUDITED], y[:N_AUDITED]


def package_influence(model, X, y, n_steps):
    from BlackBoxAuditing.GradientFeatureAuditor import GradientFeatureAuditor
    from BlackBoxAuditing.measurements import BCR

    headers = [*X.columns, "target"]

    class Visitor:
        def test(self, rows, test_name=""):
            table = pd.DataFrame(rows, columns=headers)
            return list(zip(table["target"], map(str, model.predict(table)), strict=True))

    def lost_score(path):
        lines = Path(path).read_text().splitlines()[1:]
        scores = dict(json.loads(line.partition(":")[2]) for line in lines)
        return BCR(scores[0]) - BCR(scores[max(scores)])

    random.seed(0)
    rows = X.assign(target=y.astype(str)).astype(object).to_numpy().tolist()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        auditor = GradientFeatureAuditor(
            Visitor(), headers, [], rows, False, n_steps, [len(X.columns)], output_dir=folder
        )
        return dict(zip(X.columns, map(lost_score, auditor.audit()), strict=True))


def report_influence(features, only_categories):
    model, X, y = adult(only_categories)
    X = X.assign(noise=np.random.default_rng(0).choice(list("abcde"), len(X)))
    found = ft.audit.indirect_influence(model.predict, X, y, levels=1)
    lost = pd.DataFrame({"ours": found.influence, "theirs": package_influence(model, X, y, 1)})
    ranks = lost.rank(ascending=False, method="min").astype(int)
    title = f"Balanced accuracy lost, and rank: {features}"
    report = Report(title, "feature", "fasttree", "BlackBoxAuditing")
    for name in found.influence:
        report.add(name, *(f"{lost.at[name, who]:z.3f} ({ranks.at[name, who]})" for who in lost))
    print(f"\nSpearman's correlation: {lost.corr('spearman').iloc[0, 1]:.2f}")
    return report


def compare_influence(_names, _runs):
    yield report_influence("all features", only_categories=False)
    # The package makes numeric features constant, so they are also compared without any.
    yield report_influence("categorical features", only_categories=True)


def compare_influence_speed(_names, _runs):
    model, X, y = adult()
    X, y = X[:N_TIMED], y[:N_TIMED]
    importlib.import_module("BlackBoxAuditing")  # so that this is not timed
    ours, _ = time_interleaved(
        {"audit": lambda: ft.audit.indirect_influence(model.predict, X, y)}, runs=3
    )
    theirs, _ = time_interleaved(
        {"audit": lambda: package_influence(model, X, y, n_steps=10)}, runs=1
    )
    report = Report(
        "Time to audit 14 features at 11 levels", "rows", "fasttree", "BlackBoxAuditing"
    )
    seconds = ours["audit"], theirs["audit"]
    report.add(f"{len(y):,}", *(f"{s:.2f} s" for s in seconds))
    yield report


def compare_primaries(_names, _runs):
    path = Path(os.environ["FASTTREE_DATA"], "data", "csv", "obama_clinton_2008.csv")
    X = pd.read_csv(path, parse_dates=["ElectionDate"]).dropna(subset="TotalVote")
    X = X.sample(frac=1, random_state=0).drop(columns=["TotalVote", "County"])
    y = np.where(X.pop("Obama") > X.pop("Clinton"), "Obama", "Clinton")
    model = ft.RandomForestClassifier(n_estimators=50, random_state=0)
    model.fit(X[:1100].drop(columns=["Black", "FIPS"]), y[:1100])
    X["noise"] = np.random.default_rng(0).random(len(X))
    print(ft.audit.indirect_influence(model.predict, X[1100:], y[1100:]))
    return ()  # the manual quotes this in prose


def split(name, numeric=False):
    X, y = datasets.load(name)
    X = datasets.as_filled_array(X) if numeric else X
    return X[:N_GIVEN], y[:N_GIVEN], X[N_GIVEN : N_GIVEN + N_HELD_OUT]


def compare_extraction(_names, _runs):
    cases = [
        ("adult", "CART, regression", ft.DecisionTreeRegressor(max_leaf_nodes=300), "predict"),
        ("adult", "CART", ft.DecisionTreeClassifier(min_samples_leaf=20), "predict_proba"),
        ("adult", "C4.5", ft.C45Classifier(), "predict_proba"),
        ("adult", "C4.5, labels", ft.C45Classifier(), "predict"),
        ("letter", "C4.5", ft.C45Classifier(min_samples_leaf=8), "predict_proba"),
        ("diamonds", "CART, regression", ft.DecisionTreeRegressor(max_leaf_nodes=500), "predict"),
        (
            "california_housing",
            "scikit-learn, regression",
            sklearn_tree.DecisionTreeRegressor(max_leaf_nodes=400, random_state=0),
            "predict",
        ),
    ]
    report = Report(
        "Extraction of trees", "dataset", "tree", "leaves", "distinct predictions", "copy's leaves",
        "queries", "exact", "agreement",
    )  # fmt: skip
    for name, label, model, method in cases:
        X, y, X_test = split(name, numeric=label.startswith("scikit"))
        if name == "adult" and "regression" in label:  # noise makes the leaves' means distinct
            y = y + np.random.default_rng(0).normal(0, 0.1, len(y))
        predict = getattr(model.fit(X, y), method)
        found = ft.audit.extract_tree(predict, X, X_test=X_test)
        n_distinct, n_queries = len(np.unique(predict(X), axis=0)), found.n_queries - len(X_test)
        counts = model.get_n_leaves(), n_distinct, found.model.get_n_leaves(), n_queries
        exact = "yes" if found.exact else "no"
        report.add(name, label, *map("{:,}".format, counts), exact, f"{found.agreement:.4f}")
    yield report


def black_boxes(classifies):
    """Each model, the method that is audited, and whether it needs numbers."""
    task = "Classifier" if classifies else "Regressor"
    forest = getattr(ft, f"RandomForest{task}")(n_estimators=50, random_state=0)
    boosting = getattr(ft, f"GradientBoosting{task}")(n_estimators=50, random_state=0)
    linear = linear_model.LogisticRegression(max_iter=500) if classifies else linear_model.Ridge()
    return {
        "forest": (forest, "predict", False),
        "boosting": (boosting, "predict_proba" if classifies else "predict", False),
        "linear": (pipeline.make_pipeline(preprocessing.StandardScaler(), linear), "predict", True),
    }


def compare_surrogates(_names, _runs):
    headings = "dataset", *black_boxes(True)
    report = Report("Surrogates: fidelity / baseline fidelity", *headings)
    for name in SURROGATE_DATASETS:
        cells = []
        for model, method, numeric in black_boxes(split(name)[1].dtype.kind != "f").values():
            X, y, X_test = split(name, numeric)
            found = ft.audit.extract_tree(getattr(model.fit(X, y), method), X, X_test=X_test)
            cells.append(f"{found.fidelity:.4f} / {found.baseline_fidelity:.4f}")
        report.add(name, *cells)
    yield report
