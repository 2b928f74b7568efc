"""Pruning and grafting a fitted tree. Every method returns a new model."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.targets import (
    check_index_alignment,
    declared_class_order,
    match_classes,
    read_labels,
    read_regression_target,
)
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import Dataset, in_rows
from ..._parameters import (
    check_bool,
    check_confidence,
    check_indices,
    check_integer,
    check_non_negative,
)
from ..._tree import cost_complexity, edits, pruning
from ..._tree.schema_check import check_trees
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..base import BaseClassifier, BaseEstimator
from .grafting import translate, with_categories_of


class PruningPath(dict[str, NDArray[np.float64]]):
    """The steps of cost-complexity pruning, by attribute or by key."""

    @property
    def ccp_alphas(self) -> NDArray[np.float64]:
        """Zero, then each alpha at which one more subtree collapses."""
        return self["ccp_alphas"]

    @property
    def impurities(self) -> NDArray[np.float64]:
        """The weighted impurity of the leaves after each step."""
        return self["impurities"]


class Editable(BaseEstimator):
    """A model of one tree, which can be changed without refitting."""

    tree_: Tree

    def collapse(self, nodes: Any) -> Self:
        """Turn nodes into leaves, each of which predicts from all its training rows.

        Parameters
        ----------
        nodes : int or array-like of int
            Node numbers in ``tree_``.

        Returns
        -------
        estimator
            A new model, with its nodes numbered afresh.
        """
        self._check_is_fitted()
        keep = np.ones(self.tree_.n_nodes, bool)
        keep[check_indices("nodes", nodes, self.tree_.n_nodes)] = False
        return self._with_tree(edits.collapse(self.tree_, keep))

    def graft(self, node: int, source: "Editable", source_node: int = 0) -> Self:
        """Put a subtree of this or another model in a node's place.

        Columns are matched by name, and categories and classes by value. The subtree keeps its
        own predictions; its weights are scaled to those of the node that it replaces.

        Parameters
        ----------
        node : int
            The node in ``tree_`` to replace.
        source : fitted tree model
            With no column, category or class in the subtree that this model lacks.
        source_node : int, default=0
            The subtree's root in ``source.tree_``.

        Returns
        -------
        estimator
            A new model, with its nodes numbered afresh.
        """
        self._check_is_fitted()
        if not isinstance(source, Editable):
            raise TypeError(f"source must be a fitted fasttree tree; got {type(source).__name__}")
        source._check_is_fitted()
        node = check_integer("node", node, 0, self.tree_.n_nodes - 1)
        root = check_integer("source_node", source_node, 0, source.tree_.n_nodes - 1)
        subtree = edits.subtree(source.tree_, root)
        schema = with_categories_of(subtree, source._schema, self._schema)
        scion = translate(
            subtree,
            (source._schema, getattr(source, "classes_", None)),
            (schema, getattr(self, "classes_", None)),
            self.tree_.n_values,
        )
        model = self._with_tree(edits.graft(self.tree_, node, scion))
        model._schema = schema
        return model

    def merge_leaves(self) -> Self:
        """Collapse every subtree that predicts one class, or one value, throughout.

        Returns
        -------
        estimator
            A new model. A merged leaf has the class shares of all its rows. Predictions stay the
            same, except where C4.5 mixes those shares for a row with a missing value.
        """
        self._check_is_fitted()
        return self._with_tree(pruning.merge_leaves(self.tree_, isinstance(self, BaseClassifier)))

    def prune_reduced_error(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the smallest subtree with the least loss on rows that the fit did not see.

        The loss is the weight of wrong classes or, in regression, the squared error; under
        "absolute_error" it is that.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
            Multiplied by the model's ``class_weight``.

        Returns
        -------
        estimator
            A new model. Its nodes keep their training statistics.
        """
        rows = self._read_rows(X, y, sample_weight)
        targets = rows.with_normalized_weights().targets(self._criterion())
        return self._with_tree(
            pruning.reduced_error(self.tree_, rows.matrix, targets, rows.loss_unit(self.tree_))
        )

    def prune_cost_complexity(self, alpha: float) -> Self:
        """Keep the subtree with the least weighted impurity plus ``alpha`` for each leaf.

        Parameters
        ----------
        alpha : float
            As scikit-learn's ``ccp_alpha``; 0 prunes nothing.

        Returns
        -------
        estimator
            A new model.
        """
        self._check_is_fitted()
        return self._with_tree(
            cost_complexity.prune(self.tree_, check_non_negative("alpha", alpha))
        )

    def cost_complexity_pruning_path(
        self, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> PruningPath:
        """List the alphas at which cost-complexity pruning shrinks the tree.

        Parameters
        ----------
        X, y, sample_weight : optional
            If given, the path is that of a copy fitted to them, as in scikit-learn. Otherwise it
            is that of the fitted tree.

        Returns
        -------
        dict
            ``ccp_alphas`` and ``impurities``, which are also attributes.
        """
        model = self
        if not X is y is sample_weight is None:
            unpruned = {"ccp_alpha": 0.0} if hasattr(self, "ccp_alpha") else {}
            params = copy.deepcopy(self.get_params()) | unpruned  # a fit may advance random_state
            model = copy.copy(self).set_params(**params).fit(X, y, sample_weight)
        model._check_is_fitted()
        alphas, impurities = cost_complexity.path(model.tree_)
        return PruningPath(ccp_alphas=alphas, impurities=impurities)

    def _criterion(self) -> str:
        return "entropy"

    def _with_tree(self, tree: Tree) -> Self:
        model = copy.copy(self)
        vars(model)["tree_"] = tree  # an edit of a sound tree needs no check
        return model

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __setattr__(self, name, value):
            if name == "tree_":
                self._require_suited(value)
            super().__setattr__(name, value)

    def _require_suited(self, tree: object) -> None:
        """The kernels trust ``tree_``, even if the user has assigned it."""
        self._check_is_fitted()
        if not isinstance(tree, Tree):
            raise TypeError(f"tree_ must be a fasttree.Tree; got {type(tree).__name__}")
        if (tree.n_features, tree.n_values) != (self.tree_.n_features, self.tree_.n_values):
            raise ValueError(
                f"tree_ must have {self.tree_.n_features} features and {self.tree_.n_values} "
                f"values; got {tree.n_features} and {tree.n_values}"
            )
        check_trees(TreeArrays.of([tree]), self._schema, hasattr(self, "classes_"))

    def _read_rows(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Rows as the fitted model reads them. A class that it lacks has the label -1."""
        matrix, width = self._read(X), self.tree_.n_values
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        if not isinstance(self, BaseClassifier):
            values = read_regression_target(y, matrix.n_rows, width)
            return Dataset(matrix, values, width, read_weights(sample_weight, matrix.n_rows))
        classes, labels = read_labels(y, matrix.n_rows)
        weights = read_weights(sample_weight, matrix.n_rows)
        weights = apply_partial_class_weight(self.class_weight, classes, labels, weights)
        return Dataset(
            matrix, match_classes(classes, self.classes_).astype(np.int32)[labels], width, weights
        )

    def _read_known_classes(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Training rows again, with weights that count as rows."""
        rows = self._read_rows(X, y, sample_weight)
        if rows.y.min() < 0:
            raise ValueError(f"y has a class at row {rows.y.argmin()} that the model does not know")
        return rows.with_count_weights()


class EditableClassifier(Editable, BaseClassifier):
    """Adds the pruning that needs classes."""

    def prune_error_based(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        confidence: float = 0.25,
        subtree_raising: bool = True,
    ) -> Self:
        """Prune as C4.5 does, by a pessimistic estimate of each leaf's errors.

        Parameters
        ----------
        X, y, sample_weight : optional
            The training rows. Only subtree raising needs them; without them the tree's own
            statistics are used, and nothing is raised. If a subtree is raised, every node gets
            the statistics of these rows.
        confidence : float, default=0.25
            In (0, 0.5]. Lower prunes more.
        subtree_raising : bool, default=True
            Whether a test may be replaced by its heaviest branch.

        Returns
        -------
        estimator
            A new model.
        """
        self._check_is_fitted()
        tree, level = self.tree_, check_confidence(confidence)
        raising = check_bool("subtree_raising", subtree_raising)
        if X is y is sample_weight is None:
            weights = in_rows(tree.weight, tree.n_samples[0], tree.weight[0])
            return self._with_tree(pruning.error_based(tree, level, weights))
        if raising and getattr(self, "monotonic_cst", None) is not None:
            raise ValueError(
                "raising a subtree could break monotonic_cst; pass subtree_raising=False"
            )
        rows = self._read_known_classes(X, y, sample_weight)
        targets = rows.targets(self._criterion())
        tree, raised = pruning.error_based_on_rows(
            tree, rows.matrix, targets, level, raising, has_all_branches=True
        )
        if raised:
            tree = self._settle_ties(pruning.recount(tree, rows.matrix, targets), y, len(rows.y))
        return self._with_tree(tree)

    def _settle_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        """Break ties between classes as a fit does."""
        return edits.break_class_ties(tree, declared_class_order(y, self.classes_, n_rows)[0])
