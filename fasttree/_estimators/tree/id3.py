"""ID3: information gain, with a branch for each value or each group of values."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._core.multiway.id3 import grow_id3
from ..._core.multiway.id3_grouping import grow_id3_grouped
from ..._core.split.splitter import Splitter
from ..._fit_data import Dataset, FitData
from ..._parameters import check_bool, check_integer, check_max_depth, check_non_negative
from ..._tree.edits import break_class_ties
from ..docstrings import documented
from .base import BaseTreeClassifier
from .builder import GrownTree, TreeSpec

MAX_BINS = 256
MAX_GROUPS = 16


@documented()
class ID3Classifier(BaseTreeClassifier):
    """Quinlan's ID3 tree: unpruned, by information gain, with one branch per value.

    A row whose value is missing, or is one that the node never saw, gets that node's own class
    probabilities.

    Parameters
    ----------
    n_bins : int, default=10
        The number of intervals of equal width, up to 256, into which each numeric column's
        finite range is divided. Not used with ``grouping``.
    grouping : bool, default=False
        Give every column two branches, then three and so on, by grouping its values, until the
        best is good enough. The gain is penalised by the bits that describe the grouping, so a
        column with a category per row never wins unless rows weigh more than 1.
    max_groups : int, default=4
        With ``grouping``, the maximum number of branches of a split; up to 16.
    good_gain : float, default=0.5
        With ``grouping``, a split is good enough if it removes this fraction of the entropy.
    good_error : float, default=0.05
        With ``grouping``, a split is also good enough if its error rate is this low.
    {max_depth}
    min_weight_fraction_leaf : float, default=0.0
        The minimum fraction of the total weight in each branch that has rows. With ``grouping`` a
        branch also needs the weight of two rows.
    {shrinkage}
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
        shrinkage: float | str = 0.0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return ID3Spec(self, data)


class ID3Spec(TreeSpec):
    """The checked parameters of an `ID3Classifier`."""

    def __init__(self, estimator: ID3Classifier, data: FitData) -> None:
        self._grouping = check_bool("grouping", estimator.grouping)
        n_bins, schema = check_integer("n_bins", estimator.n_bins, 2, MAX_BINS), data.schema
        is_boolean = [getattr(schema.features[i], "boolean", False) for i in schema.used_columns]
        self._n_bins = np.where(is_boolean, 2, np.int32(n_bins))
        self._max_depth = check_max_depth(estimator.max_depth)
        self._class_ranks = data.class_ranks()[0]
        self._min_fraction = check_non_negative(
            "min_weight_fraction_leaf", estimator.min_weight_fraction_leaf, 0.5
        )
        self._grouping_params = {
            "max_depth": self._max_depth,
            "max_groups": check_integer("max_groups", estimator.max_groups, 2, MAX_GROUPS),
            "good_gain": check_non_negative("good_gain", estimator.good_gain, 1),
            "good_error": check_non_negative("good_error", estimator.good_error, 1),
        }

    def grow(self, splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
        """Grow an unpruned tree."""
        rows = rows.with_count_weights()
        targets, min_weight = rows.targets("entropy"), self._min_fraction * rows.total_weight
        if self._grouping:
            params = self._grouping_params | {"min_weight_leaf": max(min_weight, 2)}
            arrays = grow_id3_grouped(splitter, targets, params)
        else:
            arrays = grow_id3(splitter, targets, self._max_depth, min_weight, self._n_bins)
        return GrownTree(break_class_ties(rows.tree(arrays), self._class_ranks), {})
