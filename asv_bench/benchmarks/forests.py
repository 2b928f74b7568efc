"""Random forests, extra trees, bagging and AdaBoost."""

import fasttree as ft

from .inputs import FORMS, TASKS, Benchmark, problem

N_ROWS = 10_000
OPTIONS = {"n_estimators": 10, "random_state": 0, "n_jobs": 2}


def ensemble(kind, task, **options):
    cls = getattr(ft, kind + ("Classifier" if task == "classification" else "Regressor"))
    return cls(**OPTIONS | options)


class Forest(Benchmark):
    param_names = ("task", "form")
    params = (TASKS, FORMS)

    def make(self, task):
        return ensemble("RandomForest", task)

    def setup(self, task, form):
        self.X, self.y = problem(task, form, n_rows=N_ROWS)
        self.model = self.make(task).fit(self.X, self.y)

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)

    def time_predict(self, *_):
        self.model.predict(self.X)


class ExtraTrees(Forest):
    def make(self, task):
        return ensemble("ExtraTrees", task)


class Bagging(Forest):
    def make(self, task):
        return ensemble("Bagging", task, max_features=0.5)


class AdaBoost(Forest):
    def make(self, task):
        return ensemble("AdaBoost", task, n_estimators=50)

    def time_staged_predict(self, *_):
        for _ in self.model.staged_predict(self.X):
            pass


class C45Ensembles(Benchmark):
    param_names = ("kind",)
    params = (("Bagging", "AdaBoost"),)

    def setup(self, kind):
        self.X, self.y = problem("classification", "categories", n_rows=N_ROWS)
        self.model = ensemble(kind, "classification", estimator=ft.C45Classifier())

    def time_fit(self, _):
        self.model.fit(self.X, self.y)


class OutOfBag(Benchmark):
    param_names = ("task", "measure")
    params = (TASKS, ("oob_score", "oob_importance"))

    def setup(self, task, measure):
        self.X, self.y = problem(task, "categories", n_rows=N_ROWS)
        self.model = ensemble("RandomForest", task, **{measure: True})

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)


class Quantiles(Benchmark):
    param_names = ("min_samples_leaf",)
    params = ((1, 20),)

    def setup(self, leaf):
        self.X, self.y = problem("regression", "categories", n_rows=N_ROWS)
        self.model = ensemble(
            "RandomForest", "regression", keep_targets=True, min_samples_leaf=leaf
        )
        self.model.fit(self.X, self.y).predict_quantiles(
            self.X[:1]
        )  # the first call builds an index

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_predict_quantiles(self, _):
        self.model.predict_quantiles(self.X, [0.05, 0.5, 0.95])
