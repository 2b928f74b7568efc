"""A sparse table of word counts."""

import fasttree as ft

from .datasets import words
from .inputs import Benchmark

MODELS = {
    "tree": ft.DecisionTreeClassifier(max_depth=20),
    "forest": ft.RandomForestClassifier(4, random_state=0),
    "AdaBoost": ft.AdaBoostClassifier(n_estimators=20),
    "boosting": ft.GradientBoostingClassifier(n_estimators=20),
}


class Text(Benchmark):
    param_names = ("model",)
    params = (list(MODELS),)

    def setup(self, name):
        self.X, self.y = words(10_000)
        self.model = MODELS[name].fit(self.X, self.y)

    def time_fit(self, _):
        self.model.fit(self.X, self.y)

    def time_predict(self, _):
        self.model.predict(self.X)
