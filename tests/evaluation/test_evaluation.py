"""Reports, descriptions and splits."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as peer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score

import fasttree as ft
from fasttree._data.validation.scheme import assign_stratified_folds
from fasttree._evaluation.report import classification_report
from helpers import forms
from helpers.printed import SCRIPT, assert_readable
from helpers.tables import data_file

FRAME, TARGETS = forms.mixed_frame()
NUMBERS = FRAME[["size", "rooms", "flag"]].fillna(0).to_numpy(float)
WEIGHTS = np.arange(len(FRAME)) % 4


def grades(n_classes):
    return np.array(list("abcd"))[pd.qcut(TARGETS**2, n_classes, labels=False) * (TARGETS > 2.5)]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_a_classifier_and_its_baseline_get_scikit_learns_scores(n_classes, weights):
    y, model = grades(n_classes), LogisticRegression()
    report = ft.evaluate(model.fit(NUMBERS, y), NUMBERS, y, sample_weight=weights)
    dummy, options = DummyClassifier().fit(NUMBERS, y, weights), {"sample_weight": weights}
    scope = {"pos_label": "b"} if n_classes == 2 else {"average": "macro"}
    for scores, scored in [(report.scores, model), (report.baseline, dummy)]:
        guess, fractions = scored.predict(NUMBERS), scored.predict_proba(NUMBERS)
        ranks = fractions[:, 1] if n_classes == 2 else fractions
        assert scores == pytest.approx(
            {
                "accuracy": peer.accuracy_score(y, guess, **options),
                "balanced_accuracy": peer.balanced_accuracy_score(y, guess, **options),
                "cohen_kappa": peer.cohen_kappa_score(y, guess, **options),
                "precision": peer.precision_score(y, guess, zero_division=0, **scope, **options),
                "recall": peer.recall_score(y, guess, **scope, **options),
                "roc_auc": peer.roc_auc_score(y, ranks, multi_class="ovr", **options),
                "log_loss": peer.log_loss(y, fractions, **options),
            }
        )
    matrix = peer.confusion_matrix(y, model.predict(NUMBERS), **options)
    assert_allclose(report.confusion_matrix, matrix)
    assert sum(n for *_, n in report.to_dict()["confusions"]) == matrix.sum() - matrix.trace()
    assert [curve.auc for curve in report.roc_curves.values()] == [*report.per_class["roc_auc"]]


@pytest.mark.parametrize("y", [TARGETS, np.column_stack([TARGETS, TARGETS**2])])
def test_a_regressor_and_its_baseline_get_scikit_learns_scores(y):
    model, dummy = Ridge().fit(NUMBERS, y), DummyRegressor().fit(NUMBERS, y, WEIGHTS)
    report = ft.evaluate(model, NUMBERS, y, sample_weight=WEIGHTS)
    for scores, scored in [(report.scores, model), (report.baseline, dummy)]:
        for name, metric in [("rmse", peer.root_mean_squared_error), ("r2", peer.r2_score)]:
            expected = metric(y, scored.predict(NUMBERS), sample_weight=WEIGHTS)
            assert scores[name] == pytest.approx(expected, abs=1e-12)


def test_every_estimator_is_evaluated(estimator):
    classifies = hasattr(estimator, "predict_proba")
    y = grades(3) if classifies else TARGETS.round()
    model = estimator.fit(FRAME[:60], y[:60])
    report = ft.evaluate(model, FRAME, y)
    assert report["accuracy" if classifies else "r2"] == model.score(FRAME, y)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["scores"] == report.scores
    assert all(name in str(report) and name in report._repr_html_() for name in report.scores)


@pytest.mark.parametrize("y", [grades(2), grades(2) == "b", (grades(2) == "b") * 1.0])
def test_functions_are_understood_by_their_predictions(y):
    model = LogisticRegression().fit(NUMBERS, y)
    expected = ft.evaluate(model, NUMBERS, y).scores
    for function in (
        model.predict_proba,
        lambda X: model.predict_proba(X).tolist(),
        lambda X: pd.Series(model.predict_proba(X)[:, 1]),
    ):
        assert ft.evaluate(function, NUMBERS, y).scores == pytest.approx(expected)
    del expected["roc_auc"], expected["log_loss"]
    assert ft.evaluate(lambda X: list(model.predict(X)), NUMBERS, y).scores == expected
    assert ft.evaluate(RidgeClassifier().fit(NUMBERS, y), NUMBERS, y).roc_curves == {}


def test_integers_with_many_distinct_values_need_a_task():
    X = np.arange(50)[:, None]
    with pytest.raises(ValueError, match="task='classification' or"):
        ft.evaluate(np.ravel, X, range(50))
    assert ft.evaluate(np.ravel, X, range(50), task="regression")["rmse"] == 0
    assert ft.evaluate(np.ravel, X, range(50), task="classification")["accuracy"] == 1
    assert ft.evaluate(lambda X: X + 0.5, X, range(50))["mae"] == 0.5


def test_rows_that_lack_classes_or_bring_new_ones():
    model = ft.DecisionTreeClassifier().fit([[0], [1], [2]], list("abc"))
    report = ft.evaluate(model, [[0], [1], [1]], list("aab"))
    assert (report.positive, report["recall"], report["roc_auc"]) == (None, 0.75, 0.75)
    report = ft.evaluate(model, [[0], [1]], ["a", "new"])
    assert (report.classes.tolist(), report["accuracy"]) == (["a", "b", "new"], 0.5)
    report = ft.evaluate(model.fit([[0], [1]], ["no", "yes"]), [[0]], ["no"])
    assert (report.positive, report.to_dict()["scores"]["roc_auc"]) == ("yes", None)
    assert "-" in str(report)
    assert ft.evaluate(model.fit([[0]], ["a"]), [[0], [0]], ["a", "b"])["accuracy"] == 0.5


def test_zero_targets_are_mentioned():
    assert "leaves out 1 target of zero" in str(ft.evaluate(np.ravel, [[0.5], [2.5]], [0, 2.5]))


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (ft.C45Classifier(), ft.NotFittedError, "not fitted"),
        (ft.C45Classifier, TypeError, "fitted model"),
        ("model.ftree", TypeError, "got str"),
        (lambda X: [1, 2], ValueError, r"shape \(2,\)"),
        (lambda X: np.full((len(X), 5), 0.2), ValueError, "5 classes, but 2"),
    ],
)
def test_bad_models_are_rejected(model, error, message):
    with pytest.raises(error, match=message):
        ft.evaluate(model, NUMBERS, grades(2))


@pytest.mark.parametrize("n_classes", [2, 10, 369, 30_000])
def test_reports_stay_readable_and_names_stay_text(n_classes):
    names = np.array([f"{SCRIPT}\n\x1b[2J{'long ' * 9}{i}" for i in range(n_classes)], object)
    y, guess = names[np.random.default_rng(0).integers(n_classes, size=(2, 20_000))]
    assert_readable(classification_report(y, guess))


def test_wide_letters_line_up():
    lines = str(classification_report(["京都", "Ayr"], ["京都", "京都"])).splitlines()[-3:]
    assert len({len(line.replace("京都", "wide")) for line in lines}) == 1


@pytest.mark.parametrize("form", forms.MIXED)
def test_a_description_agrees_with_pandas(form):
    columns = list(ft.describe(forms.MIXED[form](FRAME)).columns.values())
    assert [c.kind for c in columns] == ["number", "number", "category", "datetime", "boolean"]
    assert [c.n_missing for c in columns] == FRAME.isna().sum().tolist()
    assert [c.n_distinct for c in columns] == FRAME.nunique().tolist()
    for c, (_, values) in zip(columns[:2], FRAME.items(), strict=False):
        expected = values.agg(["min", "median", "max", "mean", "std"])
        assert_allclose([c.minimum, c.median, c.maximum, c.mean, c.std], expected)
    size, _, town, day, _ = columns
    assert_array_equal(size.counts, np.histogram(FRAME["size"].dropna(), size.edges)[0])
    assert dict(zip(town.values, town.counts, strict=True)) == dict(FRAME["town"].value_counts())
    assert (day.minimum, day.maximum) == (FRAME["day"].min(), FRAME["day"].max())
    assert day.counts.sum() == len(FRAME)


def test_a_sparse_table_is_described_as_its_dense_one():
    X = np.random.default_rng(0).choice([0, 0, 0, -1.5, 2, np.nan], (50, 6))
    X[:, :3] = 0, np.nan, 4
    assert ft.describe(scipy.sparse.csr_array(X)).to_dict() == ft.describe(X).to_dict()


def test_a_description_says_what_fit_would_ignore_or_reject():
    n = range(40)
    X = {
        "id": [f"name {chr(65 + i)}" for i in n],
        "nothing": [None] * 40,
        "price": [f"{i + 1},000" for i in n],
        "nested": [[i] for i in n],
        "zip": [i % 3 for i in n],
    }
    description = ft.describe(X, categorical_features=["zip"])
    kinds = ["ignored", "empty", "unreadable", "unreadable", "category"]
    assert description.to_dict()["kind"] == kinds
    assert "'1,000', whose comma could" in str(description)
    assert ft.describe(FRAME[:0])["size"].kind == "empty"


def test_a_wide_description_lists_the_columns_that_need_attention():
    X = {f"{SCRIPT}{i}": [SCRIPT, "b", "b"] if i % 2 else [1, 2, 3] for i in range(5000)}
    description = ft.describe(X | {"last": ["1/2/2024"] * 3})
    assert_readable(description)
    assert "last holds '1/2/2024'" in str(description)


def test_every_kind_of_column_is_drawn():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    steps = np.arange(len(FRAME))
    X = FRAME.drop(columns="town").assign(
        **{r"$\nonsense$": [f"$\\{i % 12}$" for i in steps]},
        wait=steps.astype("m8[s]"),
        large=2**62 + steps,
        vast=np.linspace(-1, 1, len(steps)) * 1.7e308,
        endless=np.where(steps % 2, np.inf, 1.0),
    )
    description = ft.describe(X)
    figure = description.plot()
    figure.canvas.draw()
    assert len(figure.axes) == X.shape[1]
    assert [bar.get_height() for bar in figure.axes[1].patches] == [*np.bincount(X["rooms"])]
    assert all(ax.patches[0].get_window_extent().width > 5 for ax in figure.axes)
    pyplot.close(figure)
    with pytest.raises(ValueError, match="'absent' is not a column"):
        description.plot(["absent"])


@pytest.mark.parametrize("seed", range(20))
def test_a_split_has_the_size_asked_for_and_is_stratified(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(12, 300))
    y, n_test = rng.choice(list("aaaabbc"), n_rows), int(rng.integers(1, n_rows))
    size = n_test if seed % 2 else n_test / n_rows
    train, test, _, y_test = ft.train_test_split(
        np.arange(n_rows), y, test_size=size, random_state=seed
    )
    assert (len(test), sorted([*train, *test])) == (n_test, list(range(n_rows)))
    assert_array_equal(y_test, y[test])
    for label in "abc":
        assert abs(sum(y_test == label) - sum(y == label) * n_test / n_rows) < 1.001


@pytest.mark.parametrize("form", forms.MIXED)
def test_a_split_keeps_types_and_rows_together(form):
    X = forms.MIXED[form](FRAME)
    X_train, X_test, _, y_test, _, rows = ft.train_test_split(X, list(TARGETS), range(len(FRAME)))
    assert (type(X_train), type(X_test), type(y_test)) == (type(X), type(X), list)
    assert y_test == TARGETS[rows].tolist()
    assert ft.DecisionTreeRegressor().fit(X, TARGETS).score(X_test, y_test) == pytest.approx(1)


def test_folds_are_those_of_pruning_and_serve_scikit_learn():
    y = grades(3)
    folds = ft.folds(y, 4, random_state=7)
    assigned = assign_stratified_folds(
        np.full(len(y), True), np.unique(y, return_inverse=True)[1], 4, 7
    )
    for number, (train, test) in enumerate(folds):
        assert_array_equal(test, np.flatnonzero(assigned == number))
        assert_array_equal(train, np.flatnonzero(assigned != number))
    assert len(cross_val_score(ft.C45Classifier(), FRAME, y, cv=folds)) == 4


@pytest.mark.parametrize("y", [TARGETS, np.arange(120), np.ones((120, 2)), pd.DataFrame(grades(2))])
def test_the_seed_matters_whatever_the_targets(y):
    first, again, other = (ft.folds(y, random_state=seed)[0][1].tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_other_labels_can_stratify():
    towns = FRAME["town"].fillna("none")
    for _, test in ft.folds(TARGETS, 3, stratify=towns):
        assert (abs(towns[test].value_counts() - towns.value_counts() / 3) < 1).all()


def test_bad_splits_are_rejected():
    for size in (0, 1.0, 120, True, "half", float("nan")):
        with pytest.raises(ValueError, match="test_size"):
            ft.train_test_split(FRAME, TARGETS, test_size=size)
    with pytest.raises(ValueError, match="X has 120 rows, but y has 5"):
        ft.train_test_split(FRAME, TARGETS[:5])
    with pytest.raises(ValueError, match="different orders"):
        ft.train_test_split(FRAME, pd.Series(TARGETS)[::-1])
    with pytest.raises(ValueError, match="only 3 rows"):
        ft.folds([1, 2, 3])
    with pytest.raises(ValueError, match="continuous"):
        ft.folds(TARGETS, stratify=True)


@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
@pytest.mark.parametrize("name", ["C45", "RandomForest", "GradientBoosting"])
def test_the_raw_titanic_table(name):
    X = pd.read_csv(data_file("csv/titanic_train.csv"))
    y = X.pop("Survived")
    X_train, X_test, y_train, y_test = ft.train_test_split(X, y, random_state=0)
    model = getattr(ft, f"{name}Classifier")(random_state=0, n_jobs=1).fit(X_train, y_train)
    kinds = ft.describe(X_train).columns
    assert [name for name in X if kinds[name].kind == "ignored"] == model.ignored_features_
    report = ft.evaluate(model, X_test, y_test)
    assert report["accuracy"] > report.baseline["accuracy"] + 0.15
    importances = ft.permutation_importance(model, X_test, y_test, random_state=0).to_dict()
    assert next(iter(importances)) == "Sex"
    female, male = ft.partial_dependence(model, X_test, "Sex").average[:, 1]
    assert female > male + 0.3
