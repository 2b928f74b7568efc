"""A stream's categories are indexed once each, and match as if they had all come at once."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._data.features import categories
from fasttree._data.features.categories import CategoryFeature
from fasttree._data.inputs.sources import open_table

NAMES = ["red", "Blue", "RED", "3.1", "3.10", 7, 0.5, "007", "green"]
VALUES = [*NAMES, "Red ", "blue", " 3.10", "7", 7.0, 3.1, "0.5", "pink", 8, "", "NA"]


@pytest.mark.parametrize("n_first", range(1, len(NAMES)))
def test_an_extended_feature_reads_as_one_made_whole_and_leaves_the_old_as_it_was(n_first):
    def read(feature, values):
        return [feature.convert(open_table({"x": [v]}).column(0))[0][0] for v in values]

    texts = [value for value in VALUES if isinstance(value, str)]
    first = CategoryFeature(NAMES[:n_first])
    before = read(first, texts)
    extended = first.extended(NAMES[n_first:])
    assert_array_equal(read(extended, VALUES), read(CategoryFeature(NAMES), VALUES))
    assert_array_equal(read(first, texts), before)


def test_partial_fit_parses_each_category_once_even_between_predictions(monkeypatch):
    parsed, match_keys = [], categories.match_keys
    monkeypatch.setattr(categories, "match_keys", lambda v: parsed.extend(v) or match_keys(v))
    model = ft.RecallTreeClassifier(random_state=0)
    for batch in range(20):
        users = [f"user {batch} {i // 5}" for i in range(50)]
        model.partial_fit({"user": users}, np.arange(50) % 2, classes=[0, 1])
        model.predict({"user": [users[0], "a stranger"]})
    assert len(model._schema.features[0].categories) == len(parsed) == 200


def test_a_stream_adds_only_common_values_to_a_pooled_column():
    def batch(common, n_rows):
        y = np.arange(n_rows) % 2
        return {"firm": [common if k else f"firm {n_rows} {i}" for i, k in enumerate(y)]}, y

    model = ft.RecallTreeClassifier(random_state=0).partial_fit(*batch("Acme", 200), [0, 1])
    model.partial_fit(*batch("Dyne", 2000))
    assert model.predict({"firm": ["Dyne", "new"]}).tolist() == [1, 0]
    model.partial_fit(*batch("(other)", 6))
    assert model._schema.features[0].categories == ["(other)", "Acme", "Dyne"]
