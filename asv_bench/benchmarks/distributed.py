"""Fits and predictions on a Dask cluster of two workers."""

import pandas as pd

import fasttree as ft

from .datasets import generate

MODELS = {
    "tree": ft.DecisionTreeClassifier(max_depth=10),
    "forest": ft.RandomForestClassifier(4, max_depth=10, random_state=0),
    "boosting": ft.GradientBoostingClassifier(n_estimators=10),
}


class OnDask:
    params = list(MODELS), [20_000, 1_000_000]
    param_names = "model", "rows"
    timeout = 180

    def setup(self, name, n_rows):
        import dask.dataframe as dd

        from distributed import Client

        self.client = Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        X, y = generate("classification", n_rows)
        table = pd.DataFrame(X).add_prefix("x")
        self.frame = dd.from_pandas(table.assign(y=y), npartitions=2).persist()
        self.model = MODELS[name].fit(table[:20_000], y[:20_000])

    def teardown(self, *_):
        self.client.shutdown()

    def time_fit(self, *_):
        ft.distributed.fit(self.model, self.frame, "y")

    def time_predict(self, *_):
        ft.distributed.predict(self.model, self.frame).sum().compute()
