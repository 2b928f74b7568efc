"""Ranking, survival analysis and outlier detection, with their metrics."""

import fasttree as ft

from .datasets import generate, lifetimes, queries


class Ranking:
    param_names = ("query_size",)
    params = ([10, 120, 50_000],)

    def setup(self, query_size):
        self.X, self.y, self.queries = queries(100_000, query_size, n_columns=20)

    def time_fit(self, _):
        ft.GradientBoostingRanker(n_estimators=50).fit(self.X, self.y, groups=self.queries)

    def time_ndcg(self, _):
        ft.metrics.ndcg(self.y, self.X[:, 0], groups=self.queries)


class Survival:
    param_names = ("has_ties",)
    params = ([False, True],)

    def setup(self, has_ties):
        self.X, self.y = lifetimes(100_000, has_ties)
        self.model = ft.GradientBoostingSurvival(n_estimators=20).fit(self.X, self.y)

    def time_fit(self, _):
        ft.GradientBoostingSurvival(n_estimators=50).fit(self.X, self.y)

    def time_curves(self, _):
        self.model.predict_survival(self.X, range(0, 500, 25))

    def time_concordance_index(self, _):
        ft.metrics.concordance_index(self.y, self.X[:, 0])


class Isolation:
    param_names = ("n_rows",)
    params = ([1000, 500_000],)

    def setup(self, n_rows):
        self.X, _ = generate("regression", n_rows)
        self.model = ft.IsolationForest(random_state=0).fit(self.X)

    def time_fit(self, _):
        ft.IsolationForest(random_state=0).fit(self.X)

    def time_score_samples(self, _):
        self.model.score_samples(self.X)
