"""Omit the categories that cannot change a Recall Tree's predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.omitted_categories import empty_category_masks, keep_categories
from .._data.schema import Schema


def omit_unweighted_categories(schema: Schema, arrays: Mapping[str, NDArray[Any]]) -> Schema:
    """A schema that omits the categories for which no router or scorer has a weight.

    ``arrays`` are those of the model file.
    """
    with_weights = np.flatnonzero(arrays["router_sizes"] | arrays["scorer_sizes"])
    is_used, used = np.isin(arrays["category_features"], with_weights), empty_category_masks(schema)
    ends = np.cumsum([len(flags) for flags in used.values()], dtype=np.intp)
    return keep_categories(schema, dict(zip(used, np.split(is_used, ends)[:-1], strict=True)))
