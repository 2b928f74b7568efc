"""Drop the generated features that no tree of a fitted model splits on."""

from dataclasses import replace

import numpy as np

from .._data.schema import Schema
from .tree_arrays import TreeArrays


def without_unused_generated(schema: Schema, trees: TreeArrays) -> tuple[Schema, TreeArrays]:
    """A schema and trees under which every row reaches the same nodes."""
    if schema.generated is None:
        return schema, trees
    is_used = np.isin(schema.generated_columns, trees.arrays["feature"])
    is_kept = np.ones(schema.n_columns, bool)
    is_kept[schema.generated_columns] = is_used
    columns = np.append(np.cumsum(is_kept) - 1, -1).astype(np.int32)  # a leaf's -1 stays
    arrays = trees.arrays | {"feature": columns[trees.arrays["feature"]]}
    schema = replace(schema, generated=schema.generated.select(is_used) or None)
    return schema, replace(trees, arrays=arrays, n_features=schema.n_columns)
