"""C4.5: gain ratio, multiway splits, fractional rows and pessimistic pruning."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..._core.multiway.c45 import grow_c45
from ..._core.split.splitter import Splitter
from ..._data.omitted_categories import find_zero_weight_categories
from ..._fit_data import Dataset, FitData
from ..._parameters import (
    check_bool,
    check_choice,
    check_confidence,
    check_integer,
    check_max_depth,
)
from ..._tree import edits, pruning
from ..._tree.tree import Tree
from ..docstrings import documented
from .base import BaseTreeClassifier
from .builder import GrownTree, TreeSpec

MAX_NODES = 30_000_000


@documented()
class C45Classifier(BaseTreeClassifier):
    """Quinlan's C4.5 tree, release 8, with the arithmetic of Weka's J48.

    A categorical split has a branch for every declared category. A row with a missing value goes
    down all the branches, in proportion to their weights.

    Parameters
    ----------
    min_samples_leaf : int, default=2
        The weight that at least two branches of a split must have. Weights count as rows; if their
        mean is under 1 they are first scaled to make it 1.
    confidence : float, default=0.25
        For error-based pruning, in (0, 0.5]. Lower prunes more.
    pruning : {"error_based", "reduced_error", None}, default="error_based"
        "reduced_error" grows on two thirds of the rows and prunes on the rest. Even with None,
        subtrees that make no fewer training errors than a leaf are collapsed.
    subtree_raising : bool, default=True
        Whether error-based pruning may replace a split by its heaviest branch.
    threshold_criterion : {"gain", "gain_ratio"}, default="gain"
        How a numeric column's threshold is chosen: by gain, with an MDL penalty for the choice,
        or by gain ratio with no penalty, as before release 8.
    {max_depth}
    random_state : int or RandomState, optional
        Seeds the rows held out for reduced-error pruning and for ``shrinkage``. None is as 0.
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
    >>> X = {"sky": ["sun", "sun", "cloud", "cloud", "rain", "rain"]}
    >>> model = ft.C45Classifier().fit(X, ["play", "play", "play", "play", "stay", "stay"])
    >>> model.predict_proba({"sky": ["rain", None]}).round(2).tolist()
    [[0.0, 1.0], [0.67, 0.33]]
    """

    min_samples_leaf: int
    confidence: float
    pruning: str | None
    subtree_raising: bool
    threshold_criterion: str
    random_state: "int | np.random.RandomState | None"

    def __init__(
        self,
        *,
        min_samples_leaf: int = 2,
        confidence: float = 0.25,
        pruning: str | None = "error_based",
        subtree_raising: bool = True,
        threshold_criterion: str = "gain",
        max_depth: int | None = None,
        random_state: "int | np.random.RandomState | None" = None,
        shrinkage: float | str = 0.0,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return C45Spec(self, data)


class C45Spec(TreeSpec):
    """The checked parameters of a `C45Classifier`."""

    def __init__(self, estimator: C45Classifier, data: FitData) -> None:
        methods, criteria = ("error_based", "reduced_error", None), ("gain", "gain_ratio")
        self._pruning = check_choice("pruning", estimator.pruning, methods)
        self._confidence = check_confidence(estimator.confidence)
        self._raising = check_bool("subtree_raising", estimator.subtree_raising)
        self._class_ranks, n_declared_classes = data.class_ranks()
        criterion = check_choice("threshold_criterion", estimator.threshold_criterion, criteria)
        self._core_params: dict[str, float] = {
            "max_depth": check_max_depth(estimator.max_depth),
            "min_samples_leaf": check_integer("min_samples_leaf", estimator.min_samples_leaf, 1),
            "n_classes": n_declared_classes,
            "thresholds_by_ratio": criterion == "gain_ratio",
        }
        rows, self._schema, sizes = data.rows, data.schema, data.schema.count_categories()
        self._zero_weight = find_zero_weight_categories(rows.matrix, rows.weights, sizes)
        self._n_categories = sizes
        self._n_weighted = sizes - np.bincount(self._zero_weight >> 32, minlength=len(sizes))
        self._scheme = rows.validation_scheme() if self._pruning == "reduced_error" else None
        self.needs_seed = self._scheme is not None and estimator.random_state is not None

    def grow(self, splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
        """Grow a tree and prune it."""
        rows, held_out = rows.with_count_weights(), None
        if self._scheme is not None:
            held_out = self._scheme.folds(rows.has_weight, rows.labels, 3, seed) == 2
        many_valued = self._n_weighted > 0.3 * rows.total_weight - 1e-6
        many_valued &= (self._n_categories > 0) & ~many_valued[splitter.allowed_features()].all()
        targets, was_raised = rows.targets("entropy", held_out), False
        tree = rows.tree(grow_c45(splitter, targets, self._core_params, many_valued))

        if held_out is not None:
            tree = edits.break_class_ties(tree, self._class_ranks)
            validation = rows.targets("entropy", left_out=~held_out)
            tree = pruning.reduced_error(tree, rows.matrix, validation, has_all_branches=False)
        else:
            tree = pruning.collapse_useless_subtrees(tree)
        if self._pruning == "error_based":
            tree, was_raised = pruning.error_based_on_rows(
                tree, rows.matrix, targets, self._confidence, self._raising
            )
        # Empty branches can outnumber the others a thousandfold, so they are added last.
        tree = edits.without_empty_branches(self._with_all_branches(tree), self._zero_weight)
        if was_raised:
            tree = pruning.recount(tree, rows.matrix, targets)
        if held_out is None:
            tree = edits.break_class_ties(tree, self._class_ranks)
        return GrownTree(tree, {})

    def _with_all_branches(self, tree: Tree) -> Tree:
        n_children = edits.count_with_all_branches(tree, self._n_categories)
        if (n_nodes := 1 + n_children.sum(dtype=np.int64)) > max(MAX_NODES, 2 * tree.n_nodes):
            column = np.bincount(tree.feature + 1, n_children).argmax() - 1
            name = self._schema.name(self._schema.used_columns[column])
            raise ValueError(
                f"column {name!r} has {self._n_categories[column]:,} categories, and with a branch "
                f"for each the tree would have {n_nodes:,} nodes; the limit is {MAX_NODES:,}. "
                "Drop the column, raise min_samples_leaf, or use CART"
            )
        return edits.with_all_branches(tree, n_children)
