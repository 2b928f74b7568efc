"""C4.5, ID3, pruning and rules."""

import numpy as np

import fasttree as ft

from .inputs import FORMS, TASKS, Benchmark, problem, tree

MODELS = {
    "C4.5": lambda: ft.C45Classifier(n_jobs=1),
    "C4.5, unpruned": lambda: ft.C45Classifier(pruning=None, n_jobs=1),
    "ID3": lambda: ft.ID3Classifier(n_jobs=1),
    "ID3, grouping": lambda: ft.ID3Classifier(grouping=True, n_jobs=1),
}


class Multiway(Benchmark):
    param_names = ("model", "form")
    params = (list(MODELS), [*FORMS, "missing"])

    def setup(self, model, form):
        self.X, self.y = problem(
            "classification", "array" if form == "missing" else form, n_rows=20_000
        )
        if form == "missing":
            self.X[np.random.default_rng(0).random(self.X.shape) < 0.1] = np.nan
        self.model = MODELS[model]().fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)


class Pruning(Benchmark):
    param_names = ("task",)
    params = (TASKS,)

    def setup(self, task):
        self.table, self.held_out = problem(task, n_rows=20_000), problem(task, seed=1)
        self.model = tree(task).fit(*self.table)

    def time_path(self, _):
        self.model.cost_complexity_pruning_path()

    def time_reduced_error(self, _):
        self.model.prune_reduced_error(*self.held_out)

    def time_cross_validated_fit(self, task):
        tree(task, ccp_alpha="cv").fit(*self.table)


class Rules(Benchmark):
    def setup(self):
        self.table = problem("classification", "categories", n_rows=10_000)
        self.model = ft.C45Classifier().fit(*self.table)
        self.rules = self.model.simplify_rules(*self.table)

    def time_to_rules(self):
        self.model.to_rules()

    def time_simplify(self):
        self.model.simplify_rules(*self.table)

    def time_simplify_to_ten_rules(self):
        self.model.simplify_rules(*self.table, max_rules=10)

    def time_predict(self):
        self.rules.predict(self.table[0])
