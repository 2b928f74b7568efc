"""ID3: information gain, with a branch for each value or each group of values."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.multiway.id3 import grow_id3
from ..._core.multiway.id3_grouping import grow_id3_grouped
from ..._core.split.splitter import Splitter
from ..._data.schema import Schema
from ..._fit_data import Dataset
from ..._parameters import check_bool, check_integer, check_max_depth, check_non_negative
from ..._tree.edits import break_class_ties
from ..docstrings import documented
from .base import BaseTreeClassifier
from .spec import FitData, GrownTree, TreeSpec

MOST_BINS = 256
MOST_GROUPS = 16


@documented()
class ID3Classifier(BaseTreeClassifier):
    """Quinlan's ID3 tree: unpruned, by information gain, with one branch per value.

    A row whose value is missing, or is one that the node never saw, gets that node's own class
    shares.

    Parameters
    ----------
    n_bins : int, default=10
        The number of intervals of equal width, up to 256, into which each numeric column's
        finite range is divided. Not used with ``grouping``.
    grouping : bool, default=False
        Give every column two branches, then three and so on, by grouping its values, until the
        best is good enough. A column pays for the bits that its grouping takes to state, so one
        with a category per row never wins unless rows weigh more than 1.
    max_groups : int, default=4
        With ``grouping``, the most branches of a test; up to 16.
    good_gain : float, default=0.5
        With ``grouping``, the share of a node's entropy that is enough to remove.
    good_error : float, default=0.05
        With ``grouping``, the share of misclassified rows that is low enough.
    {max_depth}
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in each branch that has rows. With ``grouping`` a
        branch also needs the weight of two rows.
    {table_parameters}
    {class_weight}

    Attributes
    ----------
    {class_attributes}
    {tree_attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.ID3Classifier().fit({"sky": ["sun", "cloud", "rain"]}, ["play", "play", "stay"])
    >>> model.predict({"sky": ["rain", "snow"]}).tolist()
    ['stay', 'play']
    """

    n_bins: int
    grouping: bool
    max_groups: int
    good_gain: float
    good_error: float
    min_weight_fraction_leaf: float

    def __init__(
        self,
        *,
        n_bins: int = 10,
        grouping: bool = False,
        max_groups: int = 4,
        good_gain: float = 0.5,
        good_error: float = 0.05,
        max_depth: int | None = None,
        min_weight_fraction_leaf: float = 0.0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _plan(self, task: FitData, n_columns: int) -> TreeSpec:
        grouping = check_bool("grouping", self.grouping)
        bins = _count_bins(task.schema, check_integer("n_bins", self.n_bins, 2, MOST_BINS))
        max_depth, ranks = check_max_depth(self.max_depth), task.class_ranks()[0]
        share = check_non_negative("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5)
        policy = {
            "max_depth": max_depth,
            "max_groups": check_integer("max_groups", self.max_groups, 2, MOST_GROUPS),
            "good_gain": check_non_negative("good_gain", self.good_gain, 1),
            "good_error": check_non_negative("good_error", self.good_error, 1),
        }

        def grow(splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
            rows = rows.with_count_weights()
            targets, least = rows.targets("entropy"), share * rows.total_weight
            if grouping:
                arrays = grow_id3_grouped(
                    splitter, targets, {**policy, "min_weight_leaf": max(least, 2)}
                )
            else:
                arrays = grow_id3(splitter, targets, max_depth, least, bins)
            return GrownTree(break_class_ties(rows.tree(arrays), ranks), {})

        return TreeSpec(grow, "entropy", needs_seed=False)


def _count_bins(schema: Schema, n_bins: int) -> NDArray[np.int32]:
    """For each used column; a boolean has no use for more than two."""
    boolean = [getattr(schema.features[i], "boolean", False) for i in schema.used_columns]
    return np.where(boolean, 2, np.int32(n_bins))
