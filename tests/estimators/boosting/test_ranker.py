"""The ranker against a loop over pairs and against LightGBM, and the metrics of ranking."""

import itertools

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import fasttree as ft
from fasttree._estimators.boosting import lambdarank
from fasttree._estimators.boosting.early_stopping import LossRows


def problem(n_rows, query_size=15, seed=0):
    rng = np.random.default_rng(seed)
    X, queries = rng.normal(size=(n_rows, 5)), rng.integers(n_rows // query_size, size=n_rows)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows) / 2
    return X, np.digitize(signal, [0, 1, 2]), queries


def pairwise_derivatives(y, scores, k):
    """Of one query, straight from the definition."""
    gains, order = 2.0**y - 1, np.argsort(-scores)
    discounts = 1 / np.log2(2 + np.arange(len(y)))
    ideal = np.sort(gains)[::-1][:k] @ discounts[:k]
    derivatives, total = np.zeros((len(y), 2)), 0
    for above, below in itertools.combinations(range(len(y)), 2):
        better, worse = sorted(order[[above, below]], key=lambda row: -gains[row])
        if above < k + lambdarank._RANKS_BEYOND_CUTOFF and gains[better] > gains[worse]:
            gap = scores[better] - scores[worse]
            weight = (gains[better] - gains[worse]) / ideal * (discounts[above] - discounts[below])
            weight, wrong = weight / (lambdarank._MIN_GAP + abs(gap)), 1 / (1 + np.exp(gap))
            derivatives[better] += -weight * wrong, weight * wrong * (1 - wrong)
            derivatives[worse] += weight * wrong, weight * wrong * (1 - wrong)
            total += 2 * weight * wrong
    return derivatives * (np.log2(1 + total) / total if total else 0)


@pytest.mark.parametrize("spread", [0.1, 3, 30])
def test_gradients_and_loss_match_their_definitions(spread):
    rng = np.random.default_rng(0)
    queries = rng.permutation(np.repeat(np.arange(6, dtype=np.int32), [1, 2, 16, 17, 70, 9]))
    y, scores = rng.integers(4, size=len(queries)) * 1.0, rng.normal(size=len(queries)) * spread
    y[queries == 5] = 0
    rows = LossRows(y, np.ones(len(y)), np.zeros((1, len(y)), bool), queries=queries)
    objective = lambdarank.Lambdarank(5, "exponential")
    gradients = rows.make_gradients(objective.kernel_args(), 0, scores[None].copy())
    gradients.compute()
    for query in range(6):
        own = queries == query
        expected = pairwise_derivatives(y[own], scores[own], 5)
        assert_allclose(gradients.values[0, own], expected, rtol=2e-4, atol=1e-6)
    loss = 1 - ft.metrics.ndcg(y, scores, groups=queries, k=5)
    assert gradients.totals[0] / len(y) == pytest.approx(loss, rel=1e-6)


@pytest.mark.usefixtures("one_openmp_thread")
def test_the_default_ranks_as_well_as_lightgbm():
    lightgbm = pytest.importorskip("lightgbm")
    (X, y, queries), (X_test, y_test, test_queries) = problem(4000), problem(9000, seed=1)
    order, sizes = np.argsort(queries), np.unique(queries, return_counts=True)[1]
    theirs = lightgbm.train(
        {"objective": "lambdarank", "verbose": -1},
        lightgbm.Dataset(X[order], y[order], group=sizes),
    )
    ours = ft.GradientBoostingRanker().fit(X, y, groups=queries)
    expected = ft.metrics.ndcg(y_test, theirs.predict(X_test), groups=test_queries)
    assert ours.score(X_test, y_test, groups=test_queries) > expected - 0.002


def test_queries_without_a_pair_change_nothing():
    X, y, queries = problem(600)
    model = ft.GradientBoostingRanker(n_estimators=10)
    expected = model.fit(X, y, groups=queries).predict(X)
    more_queries = np.append(queries, [*range(100, 110), *[200] * 10])
    model.fit(np.vstack([X, X[:20]]), np.append(y, [3] * 10 + [0] * 10), groups=more_queries)
    assert_allclose(model.predict(X), expected, atol=1e-6)


def test_a_category_that_only_names_the_query_teaches_nothing():
    """Its target encoding would, if a query's rows gave each other their relevance."""
    rng = np.random.default_rng(0)
    queries = np.repeat(np.arange(150), 12)
    twins = np.arange(len(queries)) // 4  # three to a query, each with one relevance
    y = rng.integers(3, size=twins.max() + 1)[twins]
    X = {"twin": twins, "noise": rng.normal(size=len(y))}
    model = ft.GradientBoostingRanker(categorical_features=["twin"]).fit(X, y, groups=queries)
    chance = 1 - ft.metrics.ndcg(y, np.zeros(len(y)), groups=queries)
    assert model.validation_loss_.min() > 0.6 * chance


@pytest.mark.parametrize("query_size", [10_000, 100_000])
def test_a_few_very_large_queries_are_ranked(query_size):
    (X, y, _), (X_test, y_test, _) = problem(100_000), problem(20_000, seed=1)
    model = ft.GradientBoostingRanker().fit(X, y, groups=np.arange(len(y)) // query_size)
    assert model.score(X_test, y_test, groups=np.arange(20_000) // 2000) > 0.9


@pytest.mark.parametrize("n_queries", [1, 2, 3, 7, 40])
@pytest.mark.parametrize("n_rows", [8, 400, 3000])
def test_the_default_fits_any_number_of_queries_with_rare_relevant_rows(n_rows, n_queries):
    rng = np.random.default_rng(n_rows + n_queries)
    X, queries = (
        rng.normal(size=(n_rows, 3)),
        rng.integers(min(n_queries, n_rows // 4), size=n_rows),
    )
    y = X[:, 0] >= np.sort(X[:, 0])[-3]
    assert np.isfinite(ft.GradientBoostingRanker().fit(X, y, groups=queries).predict(X)).all()


def test_stopping_on_given_queries_reports_their_metric():
    (X, y, queries), (X_val, y_val, groups_val) = problem(900), problem(600, seed=1)
    model = ft.GradientBoostingRanker(n_estimators=30, scoring="mean_reciprocal_rank")
    model.fit(X, y, groups=queries, X_val=X_val, y_val=y_val, groups_val=groups_val)
    expected = [
        ft.metrics.mean_reciprocal_rank(y_val, scores, groups=groups_val)
        for scores in model.staged_predict(X_val)
    ]
    history = model.validation_history_[0]["mean_reciprocal_rank"]
    assert_allclose(history[: len(expected)], expected)
    assert np.argmax(history) + 1 == model.n_iter_


def test_ctrl_c_keeps_the_finished_rounds():
    def interrupt(info):
        if info.round == 3:
            raise KeyboardInterrupt

    X, y, queries = problem(300)
    model = ft.GradientBoostingRanker(n_estimators=9, callbacks=[interrupt])
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y, groups=queries)
    whole = ft.GradientBoostingRanker(n_estimators=9).fit(X, y, groups=queries)
    assert_array_equal(model.predict(X), whole.truncate(model.n_iter_).predict(X))


def test_mistakes_are_named():
    X, y, queries = problem(300)
    for params, changes, message in [
        ({}, {"groups": None}, "ranking needs groups"),
        ({}, {"groups": np.bincount(queries)}, "holds the sizes of the queries"),
        ({}, {"groups": np.arange(300)}, "nothing to rank"),
        ({}, {"y": y - 1}, "y is negative"),
        ({}, {"y": y * 50}, "gain='linear'"),
        ({}, {"sample_weight": np.arange(1, 301)}, "differs within the query"),
        ({}, {"X_val": X, "y_val": y}, "needs groups_val"),
        ({"validation": list(KFold(3).split(X))}, {}, "divides a query"),
        ({"scoring": "rmse"}, {}, "a metric of ranking"),
        ({"k": 0}, {}, "k must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            ft.GradientBoostingRanker(**params).fit(X, **{"y": y, "groups": queries} | changes)


def test_ndcg_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(1, 5, (30, 12)), rng.integers(6, size=(30, 12))  # with ties
    order, queries = rng.permutation(y.size), np.arange(y.size) // 12
    for gain, gains in ("linear", y), ("exponential", 2**y - 1):
        rows = y.ravel()[order], scores.ravel()[order]
        found = ft.metrics.ndcg(*rows, groups=queries[order], k=5, gain=gain)
        assert found == pytest.approx(sklearn.metrics.ndcg_score(gains, scores, k=5))


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("seed", range(6))
def test_tied_scores_count_as_the_mean_over_their_orders(seed, k):
    rng = np.random.default_rng(seed)
    y, scores = np.append(1, rng.integers(2, size=5)), rng.integers(3, size=6)
    precisions, reciprocals = [], []
    for order in map(list, itertools.permutations(range(6))):
        if (np.diff(scores[order]) <= 0).all():
            ranks = np.flatnonzero(y[order][:k]) + 1
            precisions.append((np.arange(1, len(ranks) + 1) / ranks).sum() / min(y.sum(), k or 6))
            reciprocals.append(1 / ranks[0] if len(ranks) else 0)
    for metric, values in (
        ("mean_average_precision", precisions),
        ("mean_reciprocal_rank", reciprocals),
    ):
        found = getattr(ft.metrics, metric)(y, scores, groups=[0] * 6, k=k)
        assert found == pytest.approx(np.mean(values))
