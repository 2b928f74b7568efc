"""The Recall Tree."""

import fasttree as ft

from .datasets import clusters
from .inputs import FORMS, Benchmark, problem


class _Learning(Benchmark):
    def prepare(self, X, y):
        self.X, self.y, self.row = X, y, X[:1]
        self.model = ft.RecallTreeClassifier(n_passes=1, n_jobs=1, random_state=0).fit(X, y)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_partial_fit(self, _):
        self.model.partial_fit(self.X[:1000], self.y[:1000])

    def time_predict(self, _):
        self.model.predict(self.X)

    def time_predict_top_k(self, _):
        self.model.predict_top_k(self.X, 10)

    def time_predict_one_row(self, _):
        self.model.predict(self.row)

    def peakmem_fit(self, _):
        self.model.fit(self.X, self.y)


class ByClasses(_Learning):
    param_names = ("classification",)
    params = ([100, 1000, 10_000],)

    def setup(self, n_classes):
        self.prepare(*clusters(n_classes, rows_each=100_000 // n_classes)[:2])


class ByForm(_Learning):
    param_names = ("form",)
    params = (FORMS,)

    def setup(self, form):
        X, values = problem("regression", form)
        self.prepare(X, values.argsort().argsort() * 500 // len(values))
