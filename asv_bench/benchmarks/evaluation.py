"""Metrics, reports and the explanations that work on any model, beside scikit-learn's."""

import numpy as np
import sklearn.inspection
import sklearn.metrics

import fasttree as ft

from .inputs import FORMS, Benchmark, problem, tree

LIBRARIES = ["fasttree", "scikit-learn"]


class Metrics(Benchmark):
    params = (LIBRARIES, [2, 20])
    param_names = ("library", "n_classes")

    def setup(self, library, n_classes):
        rng = np.random.default_rng(0)
        self.y = rng.integers(n_classes, size=100_000)
        self.probabilities = rng.dirichlet(np.ones(n_classes), len(self.y))
        self.predicted = self.probabilities.argmax(axis=1)
        self.scores = self.probabilities[:, 1] if n_classes == 2 else self.probabilities
        self.metrics = ft.metrics if library == "fasttree" else sklearn.metrics

    def time_confusion_matrix(self, library, n_classes):
        self.metrics.confusion_matrix(self.y, self.predicted)

    def time_log_loss(self, library, n_classes):
        self.metrics.log_loss(self.y, self.probabilities)

    def time_roc_auc(self, library, n_classes):
        if library == "fasttree":
            ft.metrics.roc_auc(self.y, self.scores)
        else:
            sklearn.metrics.roc_auc_score(self.y, self.scores, multi_class="ovr")


class Tables(Benchmark):
    params = (FORMS,)
    param_names = ("form",)

    def setup(self, form):
        self.X, self.y = problem("classification", form)
        self.model = tree("classification", max_depth=8).fit(self.X, self.y)

    def time_describe(self, form):
        ft.describe(self.X)

    def time_evaluate(self, form):
        ft.evaluate(self.model, self.X, self.y)

    def time_train_test_split(self, form):
        ft.train_test_split(self.X, self.y, random_state=0)


class Inspection(Benchmark):
    """Both libraries inspect the same model, so only their own overhead differs."""

    params = (LIBRARIES, ["array", "categories"])
    param_names = ("library", "form")

    def setup(self, library, form):
        self.X, self.y = problem("classification", form, n_rows=2000)
        if form == "categories":  # scikit-learn cannot write its grid to a float32 column
            self.X = self.X.astype({"x10": float})
        self.model = tree("classification").fit(self.X, self.y)
        self.tools = ft if library == "fasttree" else sklearn.inspection

    def time_permutation_importance(self, library, form):
        self.tools.permutation_importance(self.model, self.X, self.y, random_state=0)

    def time_partial_dependence(self, library, form):
        self.tools.partial_dependence(self.model, self.X, [10], grid_resolution=30)
