"""Computing generated features, as a prediction and the search for them do."""

from dataclasses import replace

import numpy as np

from fasttree._data.features.generated import GeneratedFeatures
from fasttree._data.schema import infer_schema

from .inputs import Benchmark

N_ROWS, N_COLUMNS = 10_000, 300


class ReadWithGeneratedFeatures(Benchmark):
    param_names = ("features",)
    params = (("32 long sums", "2970 pairs"),)

    def setup(self, features):
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(N_ROWS, N_COLUMNS))
        schema, kinds, pairs = infer_schema(self.X)[0], GeneratedFeatures, np.triu_indices(45, 1)
        if features == "32 long sums":
            generated = kinds.sums(np.arange(N_COLUMNS), rng.normal(size=(32, N_COLUMNS)), 0.0)
        else:
            differences = kinds.differences(schema.features, *pairs)
            generated = kinds.concatenate(
                [differences, kinds.products(*pairs), kinds.ratios(*pairs)]
            )
        self.schema, self.row = replace(schema, generated=generated), self.X[:1]

    def time_batch(self, _):
        self.schema.read(self.X, "")

    def time_one_row(self, _):
        self.schema.read(self.row, "")
