"""Whether trees from outside can read the columns of a schema."""

import numpy as np

from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER, NumberFeature, TimeFeature
from .._data.schema import Schema
from .layout import CATEGORY_SET, LEAF, THRESHOLD
from .tree_arrays import TreeArrays

_TESTS = {NumberFeature: THRESHOLD, TimeFeature: THRESHOLD, CategoryFeature: CATEGORY_SET}


def check_splits_match_schema(stack: TreeArrays, schema: Schema) -> None:
    """For valid trees of ``schema.n_columns`` columns."""
    arrays = stack.arrays
    features = schema.features + (NUMBER,) * (schema.n_columns - len(schema.features))
    allowed = np.array([_TESTS.get(type(feature), LEAF) for feature in features])
    inner = arrays["kind"] != LEAF
    if (allowed[arrays["feature"][inner]] != arrays["kind"][inner]).any():
        raise ValueError("a test does not suit its column")
    sizes = np.array([len(getattr(feature, "categories", ())) for feature in features])
    columns, listed = stack.category_features(), arrays["categories"]
    if (listed >= sizes[columns]).any():
        raise ValueError("a test lists a category that its column lacks")
    for column in np.unique(columns).tolist():
        feature = features[column]
        if isinstance(feature, CategoryFeature) and feature.n_omitted:
            names = np.array(feature.categories, object)[listed[columns == column]]
            if None in names:
                raise ValueError("a test lists a category that the model's file omitted")


def check_trees(stack: TreeArrays, schema: Schema, classifies: bool) -> None:
    """An estimator also needs weights to explain its answers, and a regressor every output."""
    arrays = stack.arrays
    if not classifies and len(arrays["value_data"]) != len(arrays["kind"]) * stack.n_values:
        raise ValueError("a node lacks an output")
    if not arrays["weight"][np.cumsum(stack.sizes) - stack.sizes].all():
        raise ValueError("a tree has no weight")
    check_splits_match_schema(stack, schema)
