"""SHAP values do not depend on the size of the blocks of rows."""

import numpy as np
from numpy.testing import assert_array_equal

import fasttree as ft
from helpers.tables import as_frame, mixed_numbers


def test_large_blocks_give_the_bits_of_small_ones(without_fast_path):
    rng = np.random.default_rng(0)
    X = as_frame(mixed_numbers(rng, 300))
    model = ft.RandomForestClassifier(3, random_state=0, n_jobs=1).fit(X, rng.integers(0, 3, 300))
    with without_fast_path("shap_large_blocks"):
        expected = model.shap_values(X)
    assert_array_equal(model.shap_values(X), expected)
