"""Indirect influence and model extraction."""

import fasttree as ft

from .inputs import Benchmark, problem, tree


class Audits(Benchmark):
    param_names = ("form",)
    params = (["array", "categories"],)

    def setup(self, form):
        self.X, self.y = problem("regression", form, n_rows=2000)
        self.tree = tree("regression", max_leaf_nodes=200).fit(self.X, self.y)
        self.forest = ft.RandomForestRegressor(n_estimators=10, random_state=0, n_jobs=1)
        self.forest.fit(self.X, self.y)

    def time_indirect_influence(self, _):
        ft.audit.indirect_influence(self.tree.predict, self.X, self.y)

    def time_path_finding(self, _):
        ft.audit.extract_tree(self.tree.predict, self.X)

    def time_surrogate(self, _):
        ft.audit.extract_tree(self.forest.predict, self.X, max_leaf_nodes=200)

    def track_queries(self, _):
        return ft.audit.extract_tree(self.tree.predict, self.X).n_queries

    track_queries.unit = "queries"
