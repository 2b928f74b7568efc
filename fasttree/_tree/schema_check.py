"""Check that trees from a file or from a user agree with a schema."""

import numpy as np

from .._data.features.categories import CategoryFeature
from .._data.features.feature_types import NUMBER, NumberFeature, TimeFeature
from .._data.features.imported import ImportedCategoryFeature, MaskedNumberFeature
from .._data.schema import Schema
from .layout import CATEGORY_SET, LEAF, THRESHOLD
from .tree_arrays import TreeArrays

_SPLIT_KINDS = {NumberFeature: THRESHOLD, TimeFeature: THRESHOLD, CategoryFeature: CATEGORY_SET}
_SPLIT_KINDS |= {MaskedNumberFeature: THRESHOLD, ImportedCategoryFeature: CATEGORY_SET}


def check_splits_match_schema(trees: TreeArrays, schema: Schema) -> None:
    """For valid trees of ``schema.n_columns`` columns."""
    arrays = trees.arrays
    features = schema.features + (NUMBER,) * (schema.n_columns - len(schema.features))
    allowed = np.array([_SPLIT_KINDS.get(type(feature), LEAF) for feature in features])
    is_split = arrays["kind"] != LEAF
    if (allowed[arrays["feature"][is_split]] != arrays["kind"][is_split]).any():
        raise ValueError("a split does not match the type of its column")
    sizes = np.array([len(getattr(feature, "categories", ())) for feature in features])
    columns, categories = trees.category_features(), arrays["categories"]
    if (categories >= sizes[columns]).any():
        raise ValueError("a split lists a category that its column lacks")
    for column in np.unique(columns).tolist():
        feature = features[column]
        if isinstance(feature, CategoryFeature) and feature.n_omitted:
            names = np.array(feature.categories, object)[categories[columns == column]]
            if None in names:
                raise ValueError("a split lists a category that the model's file omitted")


def check_trees(trees: TreeArrays, schema: Schema, classifies: bool, is_sum: bool = False) -> None:
    """An estimator also needs weights to explain its predictions, and a regressor every output.

    In a sum, each output may have trees of its own.
    """
    arrays = trees.arrays
    if is_sum:
        has_outputs = np.count_nonzero(np.bincount(arrays["value_index"])) == trees.n_values
    else:
        has_outputs = len(arrays["value_data"]) == len(arrays["kind"]) * trees.n_values
    if not (classifies or has_outputs):
        raise ValueError("a node lacks an output")
    if not arrays["weight"][np.cumsum(trees.sizes) - trees.sizes].all():
        raise ValueError("a tree has no weight")
    check_splits_match_schema(trees, schema)
