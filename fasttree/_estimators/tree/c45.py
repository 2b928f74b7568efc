"""C4.5: gain ratio, multiway splits, fractional rows and pessimistic pruning."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.multiway.c45 import grow_c45
from ..._core.split.splitter import Splitter
from ..._data.omitted_categories import find_zero_weight_categories
from ..._data.schema import Schema
from ..._fit_data import Dataset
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
from .spec import FitData, GrownTree, TreeSpec

MAX_NODES = 30_000_000


@documented()
class C45Classifier(BaseTreeClassifier):
    """Quinlan's C4.5 tree, release 8, with the arithmetic of Weka's J48.

    A category test has a branch for every declared value. A row that lacks the tested value goes
    down all the branches, in proportion to their weights.

    Parameters
    ----------
    min_samples_leaf : int, default=2
        The weight that at least two branches of a test must have. Weights count as rows; if their
        mean is under 1 they are first scaled to make it 1.
    confidence : float, default=0.25
        For error-based pruning, in (0, 0.5]. Lower prunes more.
    pruning : {"error_based", "reduced_error", None}, default="error_based"
        "reduced_error" grows on two thirds of the rows and prunes on the rest. Even with None,
        subtrees that make no fewer training errors than a leaf are collapsed.
    subtree_raising : bool, default=True
        Whether error-based pruning may replace a test by its heaviest branch.
    threshold_criterion : {"gain", "gain_ratio"}, default="gain"
        How a numeric column's threshold is chosen: by gain, which then pays for the choice, or
        by gain ratio with no penalty, as before release 8.
    {max_depth}
    random_state : int or RandomState, optional
        Seeds the rows held out for reduced-error pruning. None is the same as 0.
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
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _plan(self, task: FitData, n_columns: int) -> TreeSpec:
        method = check_choice("pruning", self.pruning, ("error_based", "reduced_error", None))
        confidence = check_confidence(self.confidence)
        raising = check_bool("subtree_raising", self.subtree_raising)
        ranks, n_declared = task.class_ranks()
        policy, n_categories = self._policy(n_declared), task.schema.count_categories()
        weightless = find_zero_weight_categories(task.rows.matrix, task.rows.weights, n_categories)
        n_weighted = n_categories - np.bincount(weightless >> 32, minlength=len(n_categories))
        division = task.rows.division() if method == "reduced_error" else None

        def grow(splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
            rows = rows.with_count_weights()
            held_out = None
            if division is not None:
                held_out = division.folds(rows.has_weight, rows.labels, 3, seed) == 2
            many_valued = n_weighted > 0.3 * rows.total_weight - 1e-6
            many_valued &= (n_categories > 0) & ~many_valued[splitter.allowed_features()].all()
            targets, raised = rows.targets("entropy", held_out), False
            tree = rows.tree(grow_c45(splitter, targets, policy, many_valued))

            if held_out is not None:
                tree = edits.break_class_ties(tree, ranks)
                judges = rows.targets("entropy", left_out=~held_out)
                tree = pruning.reduced_error(tree, rows.matrix, judges, has_all_branches=False)
            else:
                tree = pruning.collapse_useless_subtrees(tree)
            if method == "error_based":
                tree, raised = pruning.error_based_on_rows(
                    tree, rows.matrix, targets, confidence, raising
                )
            # Empty branches can outnumber the others a thousandfold, so they are added last.
            tree = _with_all_branches(tree, n_categories, task.schema)
            tree = edits.without_empty_branches(tree, weightless)
            if raised:
                tree = pruning.recount(tree, rows.matrix, targets)
            return GrownTree(
                tree if held_out is not None else edits.break_class_ties(tree, ranks), {}
            )

        return TreeSpec(
            grow, "entropy", method == "reduced_error" and self.random_state is not None
        )

    def _policy(self, n_classes: int) -> dict[str, float]:
        by = check_choice("threshold_criterion", self.threshold_criterion, ("gain", "gain_ratio"))
        return {
            "max_depth": check_max_depth(self.max_depth),
            "min_samples_leaf": check_integer("min_samples_leaf", self.min_samples_leaf, 1),
            "n_classes": n_classes,
            "thresholds_by_ratio": by == "gain_ratio",
        }


def _with_all_branches(tree: Tree, n_categories: NDArray[np.int32], schema: Schema) -> Tree:
    n_children = edits.count_with_all_branches(tree, n_categories)
    if (n_nodes := 1 + n_children.sum(dtype=np.int64)) > max(MAX_NODES, 2 * tree.n_nodes):
        column = np.bincount(tree.feature + 1, n_children).argmax() - 1
        raise ValueError(
            f"column {schema.name(schema.used_columns[column])!r} has {n_categories[column]:,} categories, "
            f"and with a branch for each the tree would have {n_nodes:,} nodes; the limit is "
            f"{MAX_NODES:,}. Drop the column, raise min_samples_leaf, or use CART"
        )
    return edits.with_all_branches(tree, n_children)
