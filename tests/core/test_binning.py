"""Bin edges, the bin mapper and dense ranks, against NumPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fasttree._core.base.thread_pool import ThreadPool
from fasttree._core.boosting.find_bins import find_bins, find_coverage
from fasttree._core.data.factorize import dense_rank
from fasttree._core.data.matrix import Matrix
from fasttree._core.data.sample_coverage import find_first_uncovered, find_uncovered


def fit_bins(matrix, max_bins=255):
    return find_bins(matrix, np.arange(matrix.n_rows, dtype=np.uint32), max_bins, ThreadPool(1))


def column(values):
    return Matrix.from_array(values[:, None])


@pytest.mark.parametrize("max_bins", [2, 10, 250])
def test_edges_of_distinct_values_are_quantiles(max_bins):
    x = np.random.default_rng(0).lognormal(size=5000)
    levels = np.arange(1, max_bins) / max_bins
    ordered, positions = np.sort(x), np.rint(levels * len(x)).astype(int)
    expected = (ordered[positions - 1] + ordered[positions]) / 2
    assert_allclose(fit_bins(column(x), max_bins).arrays[1], expected, rtol=1e-14)


def test_few_values_have_a_bin_each():
    x = np.random.default_rng(0).geometric(0.1, 5000) ** 2
    values = np.unique(x)
    assert_array_equal(fit_bins(column(x)).arrays[1], (values[1:] + values[:-1]) / 2)


def test_sparse_and_dense_columns_have_the_same_edges():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) * (rng.random((3000, 3)) < [0.01, 0.4, 1])
    csc = scipy.sparse.csc_array(X)
    indices, indptr = csc.indices.astype(np.int32), csc.indptr.astype(np.int64)
    sparse = Matrix.from_compressed(X.shape, csc.data, indices, indptr, False, True)
    dense = fit_bins(Matrix.from_array(X), 40)
    for found, expected in zip(fit_bins(sparse, 40).arrays, dense.arrays, strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_bins_are_those_of_searchsorted(dtype):
    rng = np.random.default_rng(0)
    mapper = fit_bins(column(rng.normal(0, 100, 2000).astype(dtype)))
    edges = mapper.arrays[1]
    x = np.r_[rng.normal(0, 200, 1001), edges, -np.inf, np.inf, np.nan]
    expected = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x))
    assert_array_equal(mapper.transform(column(x))[0], expected)


def test_integers_that_doubles_cannot_tell_apart_have_their_own_bins():
    offsets = np.random.default_rng(0).integers(0, 50, 2000)
    matrix = column(2**62 + offsets)
    assert_array_equal(fit_bins(matrix).transform(matrix)[0], offsets)


def test_uncovered_values_are_those_that_the_sample_lacks(without_fast_path):
    x = np.random.default_rng(0).geometric(0.2, 20_000) * 0.1
    pool, eligible = ThreadPool(1), np.ones(len(x), np.uint8)
    coverage = find_coverage(column(x), np.arange(300, dtype=np.uint32), 255, pool)
    expected = np.flatnonzero(~np.isin(x, x[:300]))
    assert len(expected) > 10
    assert_array_equal(find_uncovered(column(x), coverage, eligible, pool)[1], expected)
    with without_fast_path("coverage_hash"):
        assert_array_equal(find_uncovered(column(x), coverage, eligible, pool)[1], expected)
    for limit in 1, len(expected) // 2, len(expected) + 1:
        (first,) = find_first_uncovered(column(x), coverage, eligible, limit)
        assert_array_equal(first, expected[:limit])


KEYS = {
    "doubles": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
    "close doubles": lambda rng, n: rng.choice([-1e9, 1], n) + rng.integers(0, 999, n) * 2.0**-52,
    "signed zeros": lambda rng, n: rng.choice([-0.0, 0.0, -np.inf, np.inf, 5e-324], n),
    "float32": lambda rng, n: rng.normal(size=n).astype(np.float32),
    "int8": lambda rng, n: rng.integers(-128, 128, n, np.int8),
    "int64": lambda rng, n: rng.integers(-(2**63), 2**63, n),
    "uint64": lambda rng, n: rng.integers(0, 2**64, n, np.uint64),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("n", [1, 24, 25, 257, 5000])
def test_ranks_by_hashing_and_by_radix_sort_are_those_of_unique(without_fast_path, kind, n):
    x = KEYS[kind](np.random.default_rng(0), n)
    expected = np.unique(x, return_index=True, return_inverse=True)[1:]
    with without_fast_path("small_hash"):
        by_sorting = dense_rank(column(x))
    for first_rows, ranks in dense_rank(column(x)), by_sorting:
        assert_array_equal(first_rows, expected[0])
        assert_array_equal(ranks, expected[1])
