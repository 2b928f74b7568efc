"""SHAP values."""

import copy

import fasttree as ft

from .inputs import FORMS, Benchmark, problem

MODELS = {
    "boosting": ft.GradientBoostingClassifier(n_estimators=100, max_depth=6, max_leaf_nodes=64),
    "tree": ft.DecisionTreeClassifier(),
    "forest": ft.RandomForestClassifier(10),
}


class Shap(Benchmark):
    param_names = ("model", "form", "n_jobs")
    params = (list(MODELS), FORMS, [1, 2])

    def setup(self, model, form, n_jobs):
        self.model = copy.copy(MODELS[model]).set_params(random_state=0, n_jobs=n_jobs)
        self.model.fit(*problem("classification", form, n_rows=10_000))
        self.X, _ = problem("classification", form, n_rows=1000, seed=1)
        self.row = self.X[:1]

    def time_rows(self, *_):
        self.model.shap_values(self.X)

    def time_one_row(self, *_):
        self.model.shap_values(self.row)
