"""Importing the files of LightGBM and XGBoost, and predicting with the result."""

import lightgbm
import xgboost

import fasttree as ft

from .datasets import generate


class Import:
    param_names = ("file",)
    params = (["lightgbm.txt", "xgboost.json", "xgboost.ubj"],)

    def setup_cache(self):
        """500 trees of 63 leaves. asv keeps the files, and runs the benchmarks in their folder."""
        X, y = generate("classification", 20_000)
        size = {"objective": "binary", "num_leaves": 63, "verbose": -1}
        lightgbm.train(size, lightgbm.Dataset(X, y), 500).save_model("lightgbm.txt")
        size = {"max_leaves": 63, "max_depth": 0, "grow_policy": "lossguide", "eta": 0.1}
        booster = xgboost.train(size | {"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 500)
        booster.save_model("xgboost.json")
        booster.save_model("xgboost.ubj")

    def setup(self, file):
        self.model = ft.from_model(file)
        self.X, _ = generate("classification", 50_000, seed=1)
        self.row = self.X[:1]
        self.model.predict_proba(self.X[:100])
        self.model.predict_proba(self.row)

    def time_from_model(self, file):
        ft.from_model(file)

    def time_rows(self, _):
        self.model.predict_proba(self.X)

    def time_one_row(self, _):
        self.model.predict_proba(self.row)
