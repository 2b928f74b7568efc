"""Each fast path, on and off, on a workload where it gains most.

``python -m benchmarks.fast_paths``, run in asv_bench, prints the ratios for docs/architecture.md.
"""

import timeit
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse

import fasttree as ft
from fasttree._core.base import fast_paths

from .inputs import Benchmark


def normal(rng, n_rows, n_columns, dtype=np.float64, order="C"):
    return np.asarray(rng.normal(size=(n_rows, n_columns)), dtype, order)


def integers(rng, n_rows, n_columns, n_values, dtype=np.float32):
    return rng.integers(0, n_values, (n_rows, n_columns)).astype(dtype)


def flags(rng, n_rows, n_columns, density):
    return (rng.random((n_rows, n_columns)) < density).astype(np.float32)


def sparse(rng, n_rows, n_columns, density):
    return scipy.sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=rng)


def text(rng, n_rows, n_words, row_length):
    """A few words are common and most are rare."""
    words = (n_words * rng.random(n_rows * row_length) ** 3).astype(int)
    entries = rng.random(len(words)), (np.arange(n_rows).repeat(row_length), words)
    return scipy.sparse.csr_array(entries, (n_rows, n_words))


def categories(rng, n_rows, n_columns, n_values):
    return pd.DataFrame(integers(rng, n_rows, n_columns, n_values, int)).astype("category")


def make_data(n_classes, make_table, *shape):
    """A table and a noisy target that depends mostly on its first columns. 0 classes regresses."""
    rng = np.random.default_rng(0)
    X = make_table(rng, *shape)
    numbers = np.sin(X.to_numpy(float)) if isinstance(X, pd.DataFrame) else X
    size = X.shape[1], max(n_classes, 1)
    signal = numbers @ (rng.normal(size=size) / np.sqrt(1 + np.arange(size[0]))[:, None])
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0) + rng.normal(0, 0.5, signal.shape)
    return X, signal.argmax(axis=1) if n_classes else signal[:, 0]


def make_model(kind, n_classes, params):
    cls = getattr(ft, kind + ("Classifier" if n_classes else "Regressor"))
    return cls(**{"n_jobs": 1, "random_state": 0} | params)


def fit(kind, n_classes, table, **params):
    return partial(make_model(kind, n_classes, params).fit, *make_data(n_classes, *table))


def predict(kind, n_classes, table, n_rows=None, method="predict", **params):
    X, y = make_data(n_classes, *table)
    model = make_model(kind, n_classes, params).fit(X[:5000], y[:5000])
    return partial(getattr(model, method), X[:n_rows])


def prune(table):
    X, y = make_data(2, *table)
    return partial(make_model(TREE, 2, {}).fit(X[:50_000], y[:50_000]).prune_error_based, X, y)


TREE, FOREST, EXTRA, BOOSTING = "DecisionTree", "RandomForest", "ExtraTrees", "GradientBoosting"
FEW = {"n_estimators": 5}
BALANCED = {"class_weight": "balanced"}  # fractional weights are not packed, nor are 26 classes

WORKLOADS = {
    "packed_sums": lambda: fit(FOREST, 0, (integers, 50_000, 20, 16), max_depth=10, **FEW),
    "small_subtrees": lambda: fit(EXTRA, 0, (normal, 5000, 20), **FEW),
    "local_copies": lambda: fit(FOREST, 0, (normal, 400_000, 28, np.float32), n_estimators=1),
    "simd_class_counts": lambda: fit(EXTRA, 3, (integers, 100_000, 9, 16), max_depth=12, **FEW),
    "random_split_columns": lambda: fit(EXTRA, 2, (normal, 50_000, 9), max_depth=12, **FEW),
    "block_skipping": lambda: fit(TREE, 2, (normal, 100_000, 20), max_depth=6),
    "bounded_scan": lambda: fit(FOREST, 0, (normal, 50_000, 20), max_depth=8, **FEW),
    "exact_histogram": lambda: fit(TREE, 2, (integers, 100_000, 40, 16), max_depth=10, **BALANCED),
    "integer_histogram": lambda: fit(FOREST, 26, (flags, 30_000, 64, 0.05), **FEW),
    "integer_histogram_scan": lambda: fit(FOREST, 26, (integers, 30_000, 16, 16), **FEW),
    "few_code_scan": lambda: fit(FOREST, 26, (integers, 20_000, 64, 2), **FEW),
    "category_histogram": lambda: fit(FOREST, 0, (categories, 50_000, 8, 300), **FEW),
    "sparse_column_bound": lambda: fit(TREE, 5, (text, 10_000, 20_000, 30), max_depth=20),
    "constant_feature_filter": lambda: fit(FOREST, 2, (flags, 10_000, 400, 0.01), **FEW),
    "workspace_reuse": lambda: fit("AdaBoost", 2, (normal, 1_000_000, 4), n_jobs=2),
    "sparse_gather": lambda: fit(FOREST, 2, (sparse, 3000, 10_000, 0.003), **FEW),
    "multiway_binary_partition": lambda: fit("C45", 2, (normal, 10_000, 100), pruning=None),
    "prune_binary_split": lambda: prune((normal, 200_000, 20)),
    "packed_engine": lambda: predict(FOREST, 0, (categories, 50_000, 8, 20)),
    "sparse_engine": lambda: predict(TREE, 0, (sparse, 20_000, 5000, 0.005)),
    "binned_engine": lambda: predict(BOOSTING, 0, (normal, 100_000, 20), n_estimators=200),
    "bitvector_engine": lambda: predict(BOOSTING, 0, (normal, 5000, 20), 1, n_estimators=500),
    "packed_by_row": lambda: predict(FOREST, 0, (normal, 5000, 20), n_rows=1),
    "predict_in_place": lambda: predict(TREE, 0, (normal, 8000, 500, np.float32)),
    "predict_prefetch": lambda: predict(TREE, 0, (normal, 1_000_000, 20, np.float64, "F")),
    "category_bitsets": lambda: predict(TREE, 0, (categories, 500_000, 8, 20)),
    "single_tree_classes": lambda: predict(TREE, 100, (normal, 200_000, 20)),
    "early_majority": lambda: predict(FOREST, 2, (normal, 20_000, 5)),
    "shap_large_blocks": lambda: predict(FOREST, 0, (normal, 2000, 20), 256, "shap_values"),
    "rank_sort": lambda: fit(BOOSTING, 0, (categories, 5000, 10, 60), n_estimators=100),
    "small_hash": lambda: fit(TREE, 3, (integers, 3_000_000, 1, 4), max_depth=1),
    "presort_from_ids": lambda: fit(TREE, 0, (flags, 100_000, 150, 0.01), max_depth=3),
    "column_copies": lambda: fit(EXTRA, 0, (integers, 30_000, 20, 9999, int), **FEW),
    "batched_bin_search": lambda: fit(BOOSTING, 0, (normal, 300_000, 20), **FEW),
    "coverage_hash": lambda: fit(BOOSTING, 0, (integers, 500_000, 20, 100), **FEW),
    "feature_packing": lambda: fit(BOOSTING, 0, (integers, 50_000, 100, 2), n_estimators=40),
    "sparse_groups": lambda: fit(BOOSTING, 0, (sparse, 30_000, 1000, 0.01), n_estimators=10),
    "histogram_subtraction": lambda: fit(BOOSTING, 0, (normal, 100_000, 30), n_estimators=30),
    "fused_histogram_scan": lambda: fit(BOOSTING, 0, (normal, 500, 20), n_estimators=30, n_jobs=2),
    "numeric_side_table": lambda: fit(
        BOOSTING, 0, (normal, 1000, 2), n_estimators=1000, min_samples_leaf=3
    ),
    "leaf_batches": lambda: fit(BOOSTING, 0, (normal, 5000, 8), n_estimators=100, n_jobs=2),
    "row_blocks": lambda: fit(
        BOOSTING, 0, (normal, 2_000_000, 16, np.float32), n_estimators=30, n_jobs=2
    ),
    "direct_weight_rows": lambda: fit("RecallTree", 32, (sparse, 20_000, 300, 0.05), max_depth=0),
}


class FastPaths(Benchmark):
    param_names = ("name", "is_on")
    params = (list(fast_paths.switches()), [True, False])

    def setup(self, name, is_on):
        fast_paths.switch(name, is_on)
        self.run = WORKLOADS[name]()
        self.run()  # compiles any prediction engine

    def teardown(self, name, is_on):
        fast_paths.switch(name, True)

    def time_workload(self, *_):
        self.run()


def measure(name, is_on):
    benchmark = FastPaths()
    benchmark.setup(name, is_on)
    number = max(1, int(0.02 / timeit.timeit(benchmark.run, number=1)))
    seconds = min(timeit.repeat(benchmark.run, number=number, repeat=5)) / number
    benchmark.teardown(name, is_on)
    return seconds


if __name__ == "__main__":
    for name in fast_paths.switches():
        print(f"{name:28} {measure(name, False) / measure(name, True):.2f}", flush=True)
