"""Find the categories and target encodings that can change what some trees predict.

Model files and exports hold only those, since the others would reveal training data for nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._data.features.target_encoding import DerivedFeatures
from .._data.omitted_categories import empty_category_masks, keep_categories
from .._data.schema import Schema
from .layout import parents
from .tree import Tree
from .tree_arrays import TreeArrays


def without_unused_categories(schema: Schema, trees: Sequence[Tree]) -> Schema:
    """A schema under which every row reaches the same nodes.

    A category that no split lists, is in no key that is used and has no mean of its own in a
    generated feature goes the way of unseen ones.
    """
    used = empty_category_masks(schema)
    if not used:
        return schema
    joined = TreeArrays.of(trees)
    pairs = joined.category_features().astype(np.int64) << 32 | joined.arrays["categories"]
    columns, categories = np.divmod(np.unique(pairs), 1 << 32)
    for column, flags in used.items():
        flags[categories[slice(*np.searchsorted(columns, [column, column + 1]))]] = True

    for formula in schema.generated or ():
        if len(formula.table):
            used[formula.columns[1]] |= formula.table != formula.fills[1]
    if derived := used_target_encodings(schema, joined):
        for sources, keys in zip(
            derived.sources.tolist(), np.split(derived.keys, derived.starts[1:-1]), strict=True
        ):
            second, first = np.divmod(keys[1:], 1 << 31)
            for column, numbers in zip(sources, (first, second), strict=True):
                if column >= 0:
                    used[column][numbers[numbers > 0] - 1] = True
    return keep_categories(replace(schema, derived=derived), used)


def used_target_encodings(schema: Schema, trees: Sequence[Tree]) -> DerivedFeatures | None:
    """The target-encoding tables, without the keys that every split treats as unseen ones."""
    derived = schema.derived
    if derived is None:
        return None
    joined, width = TreeArrays.of(trees), derived.values.shape[1]
    splits = parents(joined.first_children(), joined.arrays["n_children"])
    columns = np.where(splits >= 0, joined.arrays["feature"][splits], -1)
    columns = columns - schema.generated_columns.stop
    columns, bounds = columns[columns >= 0], joined.arrays["upper"][columns >= 0]

    is_used = np.zeros(len(derived.keys), bool)
    is_used[derived.starts[:-1]] = True
    for column in np.unique(columns).tolist():
        rows = slice(*derived.starts[column // width :][:2])
        values = derived.values[rows, column % width]
        intervals = np.searchsorted(np.unique(bounds[columns == column]), values)
        is_used[rows] |= intervals != intervals[0]
    starts = np.append(0, np.cumsum(is_used, dtype=np.int64))[derived.starts]
    return replace(
        derived, starts=starts, keys=derived.keys[is_used], values=derived.values[is_used]
    )
