"""The metrics agree with scikit-learn's, on labels of any type."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as peer

import fasttree as ft
from fasttree import metrics


@pytest.fixture(params=[(k, weighted) for k in (2, 3, 7) for weighted in (False, True)], ids=str)
def case(request):
    """Labels, predictions, probabilities with many ties, and weights of which some are zero."""
    n_classes, weighted = request.param
    rng = np.random.default_rng(n_classes)
    y = rng.integers(n_classes, size=300)
    votes = rng.integers(1, 4, (300, n_classes)) + np.eye(n_classes)[y]
    weights = rng.integers(0, 4, 300) / 3 if weighted else None
    return y, votes.argmax(axis=1), votes / votes.sum(axis=1)[:, None], {"sample_weight": weights}


def test_metrics_of_labels(case):
    y, predicted, _, weights = case
    for name in ("accuracy", "balanced_accuracy", "cohen_kappa"):
        expected = getattr(peer, f"{name}_score")(y, predicted, **weights)
        assert getattr(metrics, name)(y, predicted, **weights) == pytest.approx(expected)
    matrix = metrics.confusion_matrix(y, predicted, **weights)
    assert_allclose(matrix, peer.confusion_matrix(y, predicted, **weights))
    for name in ("precision", "recall"):
        ours, theirs = getattr(metrics, name), getattr(peer, f"{name}_score")
        for average in ("auto", "macro", "weighted", None):
            same = ("binary" if y.max() == 1 else "macro") if average == "auto" else average
            expected = theirs(y, predicted, average=same, **weights)
            assert_allclose(ours(y, predicted, average=average, **weights), expected)
        expected = theirs(y == 0, predicted == 0, **weights)
        assert ours(y, predicted, positive=0, **weights) == pytest.approx(expected)


def test_metrics_of_probabilities(case):
    y, _, probabilities, weights = case
    given = probabilities[:, 1] if y.max() == 1 else probabilities
    for form in (probabilities, given, pd.DataFrame(given), given.tolist()):
        assert_allclose(
            metrics.log_loss(y, form, **weights), peer.log_loss(y, probabilities, **weights)
        )
    for average in ("macro", "weighted"):
        expected = peer.roc_auc_score(y, given, multi_class="ovr", average=average, **weights)
        assert_allclose(metrics.roc_auc(y, given, average=average, **weights), expected)
    for label, column in enumerate(probabilities.T):
        expected = peer.roc_curve(y == label, column, drop_intermediate=False, **weights)
        for form in (probabilities, column):
            assert_allclose(metrics.roc_curve(y, form, positive=label, **weights), expected)


@pytest.mark.parametrize("shape", [(200,), (200, 3)])
@pytest.mark.parametrize("weighted", [False, True])
def test_regression_metrics(shape, weighted):
    rng = np.random.default_rng(0)
    y, predicted = rng.normal(5, 3, (2, *shape))
    weights = {"sample_weight": rng.random(200) if weighted else None}
    for ours, theirs in [
        (metrics.rmse, peer.root_mean_squared_error),
        (metrics.mae, peer.mean_absolute_error),
        (metrics.mape, peer.mean_absolute_percentage_error),
        (metrics.r2, peer.r2_score),
    ]:
        assert ours(y, predicted, **weights) == pytest.approx(theirs(y, predicted, **weights))


DAYS = [dt.date(2024, 1, day) for day in (1, 2, 3)]


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("names", [["a", "b", "ç"], [-5, 0, 2**62], [1.0, 2.0, 3.0], DAYS])
def test_labels_of_any_type(container, names):
    y, predicted = ([names[i] for i in codes] for codes in ([1, 1, 2, 2, 2], [0, 1, 2, 2, 1]))
    matrix = metrics.confusion_matrix(container(y), predicted)
    assert matrix.counts.tolist() == [[0, 0, 0], [1, 1, 0], [0, 1, 2]]
    assert metrics.recall(container(y), container(predicted), positive=names[2]) == 2 / 3
    assert metrics.balanced_accuracy(y, container(predicted)) == pytest.approx(7 / 12)


def test_classes_name_the_columns_even_if_y_lacks_some_or_has_more():
    probabilities = [[0.7, 0.1, 0.2], [0.2, 0.2, 0.6], [0.1, 0.1, 0.8]]
    classes = ["z", "absent", "a"]
    assert metrics.roc_auc(list("zaa"), probabilities, classes=classes) == 1
    assert_array_equal(
        metrics.roc_auc(list("zaa"), probabilities, classes=classes, average=None), [1, np.nan, 1]
    )
    loss = metrics.log_loss(["z", "a", "new"], probabilities, classes=classes)
    assert loss == pytest.approx(-np.log([0.7, 0.6, 2**-52]).mean())
    matrix = metrics.confusion_matrix(list("zaa"), list("zza"), classes=classes)
    assert matrix.counts.tolist() == [[1, 0, 0], [0, 0, 0], [1, 0, 1]]


def test_the_stated_rules_for_undefined_scores():
    assert metrics.mape([0, 2, 4], [9, 1, 4]) == 0.25
    assert np.isnan(metrics.mape([0, 0], [1, 1]))
    assert np.isnan(metrics.cohen_kappa(["a", "a"], ["a", "a"]))
    assert metrics.precision([0, 1], [0, 0]) == metrics.recall([0, 0], [0, 0]) == 0
    assert (metrics.r2([0.1] * 3, [0.1] * 3), metrics.r2([0.1] * 3, [0.2] * 3)) == (1, 0)


def test_extreme_weights_change_nothing():
    for unit in (1e-300, 1e300):
        weights = np.array([1, 2, 3]) * unit
        assert_allclose(metrics.rmse([1e100, 0, 0], [0] * 3, sample_weight=weights), 1e100 / 6**0.5)
        assert_allclose(metrics.cohen_kappa([0, 1, 1], [0, 0, 1], sample_weight=weights), 1 / 3)


def test_only_the_confusion_matrix_is_limited_in_classes():
    y = np.arange(200_000)
    assert metrics.cohen_kappa(y, y) == metrics.precision(y, y) == 1
    with pytest.raises(ValueError, match="200,000 classes"):
        metrics.confusion_matrix(y, y)


def test_score_is_the_metric(estimator):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(80, 3)), rng.integers(3, size=80), rng.random(80)
    model = estimator.fit(X[:40], y[:40])
    metric = metrics.accuracy if hasattr(model, "classes_") else metrics.r2
    assert model.score(X, y, weights) == metric(y, model.predict(X), sample_weight=weights)


def test_fractional_classes_that_were_declared():
    y = pd.Categorical([0.5, 1.5, 0.5, 1.5])
    model = ft.DecisionTreeClassifier().fit([[0], [1], [0], [1]], y)
    assert metrics.accuracy(y, model.predict([[0], [1], [1], [1]])) == 0.75


@pytest.mark.parametrize(
    ("name", "y", "predicted", "options", "message"),
    [
        ("accuracy", [1, 2], [1], {}, "predicted has 1 rows, but y has 2"),
        ("accuracy", [], [], {}, "y has no rows"),
        ("accuracy", [1, 2], [1, None], {}, "predicted is missing"),
        ("accuracy", [0, 1], [0.2, 0.9], {}, "predicted holds 0.2"),
        ("accuracy", [0, 1], ["0", "1"], {}, "y holds labels like 0"),
        ("accuracy", [0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
        ("accuracy", pd.Series([0, 1]), pd.Series([0, 1], [1, 0]), {}, "different orders"),
        ("recall", [0, 1], [0, 1], {"positive": "1"}, "not one of the classes"),
        ("recall", [0, 1], [0, 1], {"average": "micro"}, "average must be"),
        ("confusion_matrix", [0, 1], [0, 2], {"classes": [0, 1]}, "classes lacks 2"),
        ("roc_auc", [1, 1], [0.2, 0.3], {}, "at least two classes"),
        ("roc_auc", [0, 1, 2], [0.2, 0.3, 0.4], {}, "1 column.* for 3 class"),
        ("roc_curve", [0, 1, 2], np.eye(3), {}, "positive="),
        ("log_loss", [0, 1], [0.5, 2.0], {}, "row 1"),
        ("log_loss", [0, 1], [[0.5, 0.4], [0.5, 0.5]], {}, "sum to 1"),
        ("rmse", [0, 1], np.array([0, np.nan]), {}, "predicted is NaN or infinite at row 1"),
        ("rmse", [0, 1], [[0, 1], [0, 1]], {}, "outputs"),
    ],
)
def test_bad_input_is_refused(name, y, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(y, predicted, **options)
