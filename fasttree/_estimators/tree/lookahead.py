"""Lookahead trees: small binary trees whose splits are chosen together."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..._core.split.splitter import Splitter
from ..._fit_data import Dataset, FitData
from ..._parameters import (
    check_choice,
    check_integer,
    check_max_depth,
    check_shrinkage,
    resolve_min_samples,
)
from ..._tree.tree import Tree
from ..docstrings import documented
from .base import BaseTreeClassifier, BaseTreeRegressor
from .builder import GrownTree, TreeSpec
from .lookahead_search import LookaheadSearch, Objective, SizeLimits, grow_greedy
from .lookahead_validation import MAX_CROSS_VALIDATED_LEAVES, CrossValidation, Folds

MAX_DEPTH = 10  # if it alone limits the size
MAX_LEAVES = 2**MAX_DEPTH

_OBJECTIVES = {
    "error_and_gini": Objective("gini", gini_weight=0.5),
    "gini": Objective("gini"),
    "entropy": Objective("entropy"),
    "log_loss": Objective("entropy"),
    "misclassification": Objective("misclassification", gini_weight=2.0**-24),  # to break ties
}

_PARAMETERS = """max_depth : int, optional
        The maximum number of splits on a path from the root to a leaf. Without ``max_leaf_nodes``
        it may be up to 10.
    max_leaf_nodes : int, "cv" or "cv_1se", optional
        The maximum number of leaves, up to 1,024. "cv" picks the number, up to 16, with the least
        cross-validated loss (the Brier score, for classes), and "cv_1se" the smallest whose loss is
        within one standard error of that. None means "cv", unless ``max_depth`` is given.
    min_samples_leaf : int or float, default=1
        The minimum number of rows in a leaf; a float is a fraction of all rows.
    shrinkage : float, "cv" or "auto", default="auto"
        The strength of hierarchical shrinkage, in rows; see ``shrink``. "auto" is "cv" if the size
        is cross-validated, and otherwise 0.
    cv : int, splitter or iterable, default=5
        The number of folds that choose the size, and then the shrinkage. They keep duplicates,
        groups and runs of dependent rows together. Or a scikit-learn splitter, or pairs of training
        and test rows.
    random_state : int or RandomState, optional
        Seeds the folds, and the samples of a long or wide table. None is as 0.
    {table_parameters}"""


class LookaheadSpec(TreeSpec):
    """The checked parameters of a `LookaheadTreeClassifier` or `LookaheadTreeRegressor`."""

    is_binary = True
    layout = "ranks"

    def __init__(self, estimator: Any, data: FitData) -> None:
        self._objective, self._schema = estimator._check_objective(), data.schema
        self._n_jobs, self.criterion = estimator.n_jobs, self._objective.criterion
        max_leaves, self._size_rule = _check_size(estimator.max_leaf_nodes, estimator.max_depth)
        n_rows = len(data.rows.y)
        min_rows = resolve_min_samples("min_samples_leaf", estimator.min_samples_leaf, 1, n_rows)
        self._limits = SizeLimits(check_max_depth(estimator.max_depth), max_leaves, min_rows)
        self._folds = Folds(estimator.cv, data.rows, self._size_rule is not None)
        self.needs_seed = estimator.random_state is not None

    def grow(self, splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
        """Cross-validate the size, if that was asked for, and search for a tree of that size."""
        objective, limits, choose_shrinkage = self._objective, self._limits, None
        if self._size_rule is not None:
            validation = CrossValidation(splitter, rows, objective, limits, self._folds, seed)
            limits = limits._replace(max_leaves=validation.choose_size(self._size_rule == "cv_1se"))
            choose_shrinkage = partial(
                validation.choose_shrinkage, limits.max_leaves, self._schema, self._n_jobs
            )
        greedy = grow_greedy(splitter, rows, objective.criterion, limits)
        is_brief = rows.classifies and objective.leaves_little_to_gain(greedy)
        tree = LookaheadSearch(splitter, rows, objective, seed, is_brief=is_brief).grow(limits)
        # The search may have left out a column, or preferred splits that are more significant.
        if objective.loss(greedy) < objective.loss(tree) * (1 - 1e-9):
            tree = greedy
        return GrownTree(tree, {}, choose_shrinkage=choose_shrinkage)


def _check_size(max_leaf_nodes: Any, max_depth: Any) -> tuple[int, str | None]:
    """The most leaves that the tree may have, and any rule that chooses among fewer."""
    if max_leaf_nodes is None and max_depth is not None:
        return 2 ** check_integer("max_depth", max_depth, 1, MAX_DEPTH), None
    if max_leaf_nodes is None or isinstance(max_leaf_nodes, str):
        rule = "cv" if max_leaf_nodes is None else max_leaf_nodes
        return MAX_CROSS_VALIDATED_LEAVES, check_choice("max_leaf_nodes", rule, ("cv", "cv_1se"))
    return check_integer("max_leaf_nodes", max_leaf_nodes, 2, MAX_LEAVES), None


def _check_shrinkage(estimator: Any) -> float | None:
    """The strength, or None if it is to be cross-validated."""
    shrinkage = estimator.shrinkage
    if (
        isinstance(shrinkage, str)
        and check_choice("shrinkage", shrinkage, ("auto", "cv")) == "auto"
    ):
        shrinkage = "cv" if _check_size(estimator.max_leaf_nodes, estimator.max_depth)[1] else 0.0
    return check_shrinkage(shrinkage)


@documented(parameters=_PARAMETERS)
class LookaheadTreeClassifier(BaseTreeClassifier):
    """A small classification tree, whose splits are chosen by the subtrees that they allow.

    On the training rows it is never worse, by its criterion, than CART's tree of the same size.

    Parameters
    ----------
    criterion : str, default="auto"
        What the whole tree minimises: "log_loss" (or "entropy"), "gini", "misclassification", or
        "error_and_gini", which is the errors plus half the Gini impurity. "auto" is
        "error_and_gini" if ``max_depth`` alone sets the size, and otherwise "log_loss".
    {parameters}
    {class_weight}

    Attributes
    ----------
    {class_attributes}
    {tree_attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"a": [0, 0, 1, 1, 0, 0, 1, 1], "b": [0, 1] * 4, "c": [0, 1, 1, 0, 0, 1, 0, 0]}
    >>> y = ["same", "differ", "differ", "same"] * 2
    >>> ft.LookaheadTreeClassifier(max_depth=2).fit(X, y).score(X, y)
    1.0
    >>> ft.DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y)
    0.875
    """

    criterion: str
    max_leaf_nodes: int | str | None
    min_samples_leaf: float
    cv: Any
    random_state: "int | np.random.RandomState | None"

    _check_shrinkage = _check_shrinkage

    def __init__(
        self,
        *,
        criterion: str = "auto",
        max_depth: int | None = None,
        max_leaf_nodes: int | str | None = None,
        min_samples_leaf: float = 1,
        shrinkage: float | str = "auto",
        cv: Any = 5,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return LookaheadSpec(self, data)

    def _check_objective(self) -> Objective:
        name = check_choice("criterion", self.criterion, ("auto", *_OBJECTIVES))
        if name == "auto":
            has_only_depth = self.max_leaf_nodes is None and self.max_depth is not None
            name = "error_and_gini" if has_only_depth else "log_loss"
        return _OBJECTIVES[name]

    def _check_criterion(self) -> str:
        return self._check_objective().criterion

    def _break_class_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        return tree


@documented(parameters=_PARAMETERS)
class LookaheadTreeRegressor(BaseTreeRegressor):
    """A small regression tree, whose splits are chosen by the subtrees that they allow.

    On the training rows its squared error is never more than that of CART's tree of the same size.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {tree_attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X, y = [[1], [2], [3], [4]], [0, 10, 11, 22]
    >>> ft.LookaheadTreeRegressor(max_depth=2).fit(X, y).predict(X).tolist()
    [0.0, 10.0, 11.0, 22.0]
    """

    max_leaf_nodes: int | str | None
    min_samples_leaf: float
    cv: Any
    random_state: "int | np.random.RandomState | None"

    _check_shrinkage = _check_shrinkage

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | str | None = None,
        min_samples_leaf: float = 1,
        shrinkage: float | str = "auto",
        cv: Any = 5,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return LookaheadSpec(self, data)

    def _check_objective(self) -> Objective:
        return Objective("squared_error")

    def _check_criterion(self) -> str:
        return "squared_error"
