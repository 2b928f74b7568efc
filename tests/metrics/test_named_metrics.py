"""The table of metrics by name, and the scores of ranking, calibration, quantiles and counts."""

import numpy as np
import pytest
from sklearn import metrics as peer

import fasttree as ft
from fasttree import metrics
from fasttree.metrics._registry import LISTWISE_METRICS, METRICS, find_metric

N_ROWS = 200


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def weights(request):
    return np.random.default_rng(1).integers(0, 4, N_ROWS) / 2 if request.param else None


def classification(n_classes):
    """Class indices, and probabilities with many ties."""
    rng = np.random.default_rng(n_classes)
    codes = rng.integers(0, n_classes, N_ROWS)
    votes = rng.integers(1, 5, (N_ROWS, n_classes)) + np.eye(n_classes)[codes]
    return codes, votes / votes.sum(axis=1, keepdims=True)


def amounts():
    rng = np.random.default_rng(0)
    predicted = rng.gamma(3, size=N_ROWS)
    return rng.gamma(2, predicted / 2), predicted


@pytest.mark.parametrize(
    "labels",
    [[False, True], ["no", "yes"], ["a", "b", "c"], np.arange(3).astype("datetime64[D]")],
    ids=str,
)
def test_classification_scores_match_scikit_learn(labels, weights):
    labels, options = np.asarray(labels), {"sample_weight": weights}
    codes, proba = classification(len(labels))
    y, guess, one_hot = labels[codes], proba.argmax(axis=1), np.eye(len(labels))[codes]
    for average in ("macro", "weighted", None):
        assert metrics.f1(y, labels[guess], average=average, **options) == pytest.approx(
            peer.f1_score(codes, guess, average=average, **options)
        )
        assert metrics.average_precision(y, proba, average=average, **options) == pytest.approx(
            peer.average_precision_score(one_hot, proba, average=average, **options)
        )
    first = pytest.approx(peer.average_precision_score(codes == 0, proba[:, 0], **options))
    for scores in (proba, proba[:, 0]):
        assert metrics.average_precision(y, scores, positive=labels[0], **options) == first
    brier = sum(
        peer.brier_score_loss(*pair, **options) for pair in zip(one_hot.T, proba.T, strict=True)
    )
    if len(labels) > 2:
        assert metrics.brier_score(y, proba, **options) == pytest.approx(brier)
        return
    assert metrics.f1(y, labels[guess], **options) == pytest.approx(
        peer.f1_score(codes, guess, **options)
    )
    for scores in (proba, proba[:, 1]):
        assert metrics.brier_score(y, scores, **options) == pytest.approx(brier / 2)
        assert metrics.average_precision(y, scores, **options) == pytest.approx(
            peer.average_precision_score(codes, proba[:, 1], **options)
        )


def test_a_class_that_the_model_lacks_has_probability_zero():
    proba = np.array([[1.0, 0, 0], [1, 0, 0]])
    assert metrics.brier_score(["a", "z"], proba, classes=["a", "b", "c"]) == 1
    assert proba[:, 0].tolist() == [1, 1]


@pytest.mark.parametrize("power", [0, 1, 1.01, 1.5, 2, 3])
def test_deviances_match_scikit_learn(power, weights):
    y, predicted = amounts()
    y[::3] *= power >= 2
    expected = peer.mean_tweedie_deviance(y, predicted, power=power, sample_weight=weights)
    found = metrics.tweedie_deviance(y, predicted, power=power, sample_weight=weights)
    assert found == pytest.approx(expected)
    if named := {1: metrics.poisson_deviance, 2: metrics.gamma_deviance}.get(power):
        assert named(y, predicted, sample_weight=weights) == found
    assert 0 <= metrics.tweedie_deviance(predicted, predicted, power=power) < 1e-12


@pytest.mark.parametrize("alpha", [0, 0.1, 0.5, 1])
def test_pinball_loss_matches_scikit_learn(alpha, weights):
    y, predicted = amounts()
    options = {"alpha": alpha, "sample_weight": weights}
    for pair in ((y, predicted), (np.c_[y, -y], np.c_[predicted, y])):
        expected = peer.mean_pinball_loss(*pair, **options)
        assert metrics.pinball_loss(*pair, **options) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "y", "predicted", "options", "message"),
    [
        ("poisson_deviance", [1, -2], [1, 1], {}, "needs y to be at least 0; row 1 has -2"),
        ("poisson_deviance", [1, 0], [0, 1], {}, "needs predicted to be positive; row 0 has 0"),
        ("gamma_deviance", [1, 0], [1, 1], {}, "gamma_deviance needs y to be positive"),
        ("tweedie_deviance", [0], [1], {"power": 3}, "power=3 needs y to be positive"),
        ("tweedie_deviance", [1], [1], {"power": 0.5}, "power must be"),
        ("tweedie_deviance", [1], [1], {"power": np.nan}, "power must be"),
        ("pinball_loss", [1], [1], {"alpha": 90}, "alpha must be"),
        ("pinball_loss", [1], [1], {"alpha": "0.5"}, "alpha must be"),
        ("pinball_loss", [1], [np.nan], {}, "NaN"),
        ("brier_score", [0, 1], [0.5, 1.5], {}, "from 0 to 1"),
        ("average_precision", [0, 0], [0.1, 0.2], {"classes": [0, 1]}, "needs rows of 1"),
        ("average_precision", [0, 0], [0.1, 0.2], {"average": None}, "at least two classes"),
        ("average_precision", [0, 1], [0.1, 0.2], {"average": "micro"}, "average must be"),
        ("f1", [0, 1], [0, 1], {"positive": 2}, "not one of the classes"),
    ],
)
def test_input_outside_the_domain_is_refused(name, y, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(y, predicted, **options)


def test_the_table_has_every_function_that_gives_a_number():
    others = {"ConfusionMatrix", "RocCurve", "confusion_matrix", "roc_curve"}
    assert set(METRICS) == set(metrics.__all__) - others
    assert find_metric(peer.log_loss) is find_metric("auc") is find_metric(None) is None


@pytest.mark.parametrize("name", [n for n, m in METRICS.items() if m.task not in LISTWISE_METRICS])
def test_a_scorer_agrees_with_its_function_and_its_direction(name, weights):
    metric, function = METRICS[name], getattr(metrics, name)
    assert find_metric(function) is metric
    if metric.takes == "values":
        (y, predicted), classes, all_options = amounts(), None, {"alpha": 0.2, "power": 1.2}
        options = {key: all_options[key] for key in all_options.keys() & metric.options}
        score, perfect, given = metric.scorer(y, weights, **all_options), y, predicted
    else:
        (y, predicted), classes, options = classification(2), np.arange(2), {}
        score, perfect = metric.scorer(y, weights, classes), np.eye(2)[y]
        given = predicted.argmax(axis=1) if metric.takes == "labels" else predicted
        assert score(predicted[:, 1]) == pytest.approx(score(predicted))
    assert score(predicted) == function(y, given, sample_weight=weights, **options)
    assert (score(perfect) < score(predicted)) == metric.is_loss
    with pytest.raises(ValueError, match="is not a metric of"):
        metric.scorer(y, weights, np.arange(2) if classes is None else None)

    tree = ft.DecisionTreeRegressor if classes is None else ft.DecisionTreeClassifier
    X = np.c_[y, np.ones(N_ROWS)]
    result = ft.permutation_importance(tree().fit(X, y), X, y, metric=name, random_state=0)
    assert result.metric == name
    assert result.importances_mean[0] > result.importances_mean[1] == 0
