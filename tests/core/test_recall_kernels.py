"""The Recall Tree's kernels do what a slow reference does, on every CPU and any threads."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from fasttree._core.base.thread_pool import ThreadPool
from fasttree._core.data.matrix import Matrix
from fasttree._core.recall.features import NUMBER, RowEncoder
from fasttree._core.recall.model import RecallModel, model_from_arrays
from fasttree._core.recall.predict import find_probabilities
from fasttree._core.recall.train import TrainingSet, shuffle
from reference.recall_tree import RecallTree, bernstein_bound

N_CLASSES, N_COLUMNS = 24, 10


def problem(n_rows, seed=0):
    """Half zeros, and small enough that scaling leaves them unchanged."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, N_CLASSES, n_rows, np.int32)
    X = rng.normal(size=(N_CLASSES, N_COLUMNS))[y] + rng.normal(0, 0.3, (n_rows, N_COLUMNS))
    return np.where(abs(X) < 0.6, 0, X.clip(-3, 3)), y


def unscaled(n_dense):
    dense_index = np.where(np.arange(N_COLUMNS) < n_dense, np.arange(N_COLUMNS) + 1, -1)
    kinds, starts = np.full(N_COLUMNS, NUMBER, np.uint8), np.zeros(N_COLUMNS + 1, np.int64)
    scales, none = np.zeros((N_COLUMNS, 5)), np.zeros(0, np.int32)
    return RowEncoder(
        n_dense // 8 * 8 + 8, kinds, dense_index.astype(np.int32), scales, starts, none
    )


def train(encoder, X, y, weights, shape, rate=1.0):
    model = RecallModel(N_CLASSES, encoder.width, *shape)
    with ThreadPool(1) as pool:
        training_set = TrainingSet(encoder, Matrix.from_array(X), y, weights, pool)
        training_set.train_epoch(model, np.arange(len(y), dtype=np.uint32), rate, np.inf)
    return model


@pytest.mark.parametrize(
    ("n_dense", "shape", "weighted"),
    [
        (10, (5, 4, 1.0), False),
        (10, (3, 2, 0.1), True),
        (0, (6, 5, 0.0), False),
        (4, (9, 3, 1.0), True),
        (10, (N_CLASSES, 0, 1.0), False),
    ],
    ids=[
        "dense",
        "shallow and weighted",
        "sparse with no confidence bound",
        "mixed",
        "one against all",
    ],
)
def test_the_model_agrees_with_the_reference(n_dense, shape, weighted):
    X, y = problem(560)
    weights = np.random.default_rng(1).lognormal(0, 0.5 * weighted, 500).astype(np.float32)
    rows = [
        (np.append(1, x[:n_dense]), {i: v for i, v in enumerate(x) if v and i >= n_dense})
        for x in X
    ]
    reference, encoder = RecallTree(*shape, rate=0.8), unscaled(n_dense)
    for row, label, weight in zip(rows, y.tolist(), weights.tolist(), strict=False):
        reference.learn(row, label, weight)
    model = train(encoder, X[:500], y[:500], weights, shape, 0.8)
    assert model.n_nodes == reference.n_nodes >= 1 + 2 * shape[1]
    for n_probes in (1, 3):
        expected = [reference.probabilities(row, N_CLASSES, n_probes) for row in rows[500:]]
        found = find_probabilities(model, encoder, Matrix.from_array(X[500:]), n_probes, 1)
        assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("factor", [0, 0.3, 1, 4])
def test_descent_stops_where_the_formula_says(factor):
    """The root lists label 0 and its children label 1, so the prediction shows where it stops."""
    encoder, rng = unscaled(0), np.random.default_rng(0)
    X, y = np.zeros((1, N_COLUMNS)), np.zeros(1, np.int32)
    arrays = train(encoder, X, y, None, (1, 1, factor)).arrays()
    arrays["n_labels"][:], arrays["labels"][1:] = 1, 1
    stopped = []
    for _ in range(200):
        n, recall = rng.integers(1, [400, 100, 100]), rng.random(3)
        arrays["sums"] = np.column_stack([n, n * recall, n])
        root, left, right = (bernstein_bound(*pair, factor) for pair in zip(recall, n, strict=True))
        row = Matrix.from_array(X)  # which goes right
        model = model_from_arrays(arrays)
        stopped.append(find_probabilities(model, encoder, row, 1, 1).argmax() == 0)
        assert stopped[-1] == (right == 0 or root >= max(left, right))
    assert 20 < sum(stopped) < 180


def test_the_smoothed_fractions_choose_the_child_whose_entropy_rises_less():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(0, 1.5, (5000, 2, 6)))

    def entropy(counts):  # times the rows
        return xlogy(counts.sum(axis=2), counts.sum(axis=2)) - xlogy(counts, counts).sum(axis=2)

    rise = entropy(counts + np.eye(6)[0]) - entropy(counts)
    fractions = (counts[..., 0] + 1 / np.e) / (counts.sum(axis=2) + 1 / np.e)
    assert_allclose(-np.log(fractions), rise, atol=0.08)


def test_candidates_are_the_most_frequent_labels_of_each_node():
    arrays = train(unscaled(10), *problem(5000), None, (4, 5, 1.0)).arrays()
    counts = np.zeros((len(arrays["parents"]) + 1, 2, N_CLASSES))
    labels = np.repeat(np.arange(N_CLASSES), arrays["count_sizes"])
    counts[arrays["count_keys"], :, labels] = arrays["count_pairs"]
    counts = counts.reshape(-1, N_CLASSES)[1:]
    highest = np.sort(counts)[:, -4:]
    assert len(counts) > 20
    assert_array_equal(np.sort(arrays["amounts"][:, 0]), highest)
    assert_allclose(arrays["sums"][:, :2].T, [counts.sum(axis=1), highest.sum(axis=1)])


@pytest.mark.parametrize("form", ["dense", "sparse", "categories"])
def test_every_cpu_level_and_number_of_threads_gives_the_same_bits(form):
    X, y = problem(6000)
    if form == "sparse":
        X = scipy.sparse.hstack([scipy.sparse.csr_array(X), scipy.sparse.csr_array((6000, 90))])
    elif form == "categories":
        X = {**dict(enumerate(X.T)), "word": [f"w{value:.1f}" for value in X[:, 0] + y]}
    weights = np.random.default_rng(0).lognormal(size=len(y))
    model = ft.RecallTreeClassifier(n_passes=2, max_candidates=13, random_state=0)

    def bits(level, n_jobs):
        cpu_dispatch.use(level)
        arrays = model.set_params(n_jobs=n_jobs).fit(X, y, weights)._to_contents().arrays
        return [array.tobytes() for array in (model.predict_proba(X), *arrays.values())]

    try:
        expected = bits("plain", 3)
        assert [level for level in cpu_dispatch.LEVELS if bits(level, 1) != expected] == []
    finally:
        cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


def test_shuffles_are_uniform():
    orders = np.tile(np.arange(3, dtype=np.uint32), (6000, 1))
    for seed, order in enumerate(orders):
        shuffle(order, seed)
    assert_allclose(np.unique(orders, axis=0, return_counts=True)[1], [1000] * 6, rtol=0.1)


def test_directly_indexed_weights_give_the_same_bits_with_probing(without_fast_path):
    def arrays():
        return train(unscaled(0), *problem(2000), None, (N_CLASSES, 0, 1.0)).arrays()

    expected = arrays()
    assert expected["scorer_sizes"].max() == N_CLASSES  # too many for a hashed row
    with without_fast_path("direct_weight_rows"):
        assert_array_equal(arrays()["scorer_pairs"], expected["scorer_pairs"])
