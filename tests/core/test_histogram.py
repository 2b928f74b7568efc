"""Boosting's histograms and row partition, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fasttree._core.base.thread_pool import ThreadPool
from fasttree._core.boosting.binned_data import from_binned_columns, make_histogram_layout
from fasttree._core.boosting.feature_groups import build_feature_groups
from fasttree._core.boosting.find_bins import find_bins
from fasttree._core.boosting.gradients import Gradients
from fasttree._core.data.matrix import Matrix
from fasttree._core.distributed.boosting_driver import REQUEST_DTYPE, report_size
from fasttree._core.distributed.boosting_worker import ReportWorkspace, WorkerShard

N = 4001
TABLES = {
    "a narrow group": lambda rng: rng.normal(size=(N, 3)),
    "two wide groups": lambda rng: rng.normal(size=(N, 29)),
    "packed features": lambda rng: rng.integers(0, np.arange(20) % 6 + 2, (N, 20)) * 1.0,
    "a sparse group": lambda rng: rng.normal(size=(N, 60)) * (rng.random((N, 60)) < 0.03),
    "a constant column": lambda rng: rng.normal(size=(N, 3)) * [1, 0, 1],
}


def given_gradients(values):
    loss = {"kernel": None, "parameter": 0, "unit": 1, "origin": 0, "tie_gradient": 0}
    gradients = Gradients(loss, np.zeros(N), None, np.zeros(N, np.uint8), np.zeros((1, N)))
    gradients.values[0], gradients.sums[0] = values, abs(values).sum(axis=0)
    return gradients


@pytest.mark.parametrize("kind", TABLES)
def test_histograms_are_cumulative_sums_by_bin(kind):
    rng, pool = np.random.default_rng(0), ThreadPool(1)
    X = TABLES[kind](rng)
    X[::50, 0] = np.nan
    mapper = find_bins(Matrix.from_array(X), np.arange(N, dtype=np.uint32), 255, pool)
    bins, layout = mapper.transform(Matrix.from_array(X)), make_histogram_layout(mapper)
    data = from_binned_columns(bins, mapper)
    build_feature_groups(data, 1, pool)
    values, is_left_out = rng.integers([-99, 1], 99, (N, 2)), rng.random(N) < 0.2
    shard, split = WorkerShard(bins), np.zeros(1, REQUEST_DTYPE)
    gradients, left_out = given_gradients(values), is_left_out.view(np.uint8)
    shard.start(gradients, gradients.values[0], gradients.sums[0], (1.0, 1.0), False, left_out)
    split["right_bins"] = 0xAAAA_AAAA_AAAA_AAAA  # the odd bins of column 0
    shard.apply_splits(split)
    reports = np.empty((3, report_size(layout)), np.int64)
    shard.report(ReportWorkspace(data, layout), np.arange(3), reports)

    sizes = (np.diff(mapper.arrays[0]) + 2 + 7) // 8 * 8
    for report, in_node in zip(reports, [True, bins[0] % 2 == 0, bins[0] % 2 == 1], strict=True):
        rows = np.flatnonzero(in_node & ~is_left_out)
        assert report[0] == len(rows)
        for sums, weights in zip([report >> 32, report.astype(np.int32)], values.T, strict=True):
            by_bin = map(np.bincount, bins[:, rows], [weights[rows]] * len(bins), sizes)
            assert_array_equal(sums[3:], np.concatenate([*map(np.cumsum, by_bin)]))
