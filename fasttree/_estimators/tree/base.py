"""The base classes of estimators of a single tree."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.tree.tree_ops import match_pruned_nodes
from ..._data.inputs.sources import read_sparse
from ..._data.targets import (
    check_index_alignment,
    declared_class_order,
    match_classes,
    read_labels,
    read_regression_target,
)
from ..._data.validation.scheme import ValidationScheme
from ..._data.weights import apply_partial_class_weight, read_weights
from ..._fit_data import (
    Dataset,
    FitData,
    as_count_weights,
    multilabel_rows,
    read_classification,
    read_regression,
)
from ..._model.seen_values import scan_training_splits
from ..._model.tree_model import TreeModel
from ..._parameters import (
    check_bool,
    check_confidence,
    check_indices,
    check_integer,
    check_non_negative,
    check_optional_integer,
    check_shrinkage,
    resolve_seed,
)
from ..._pickling import pickled_by_name
from ..._tree import cost_complexity, edits, pruning
from ..._tree.class_probabilities import best_classes
from ..._tree.importance import impurity_importances
from ..._tree.paths import path_indicator
from ..._tree.schema_check import check_trees
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..base import BaseClassifier, BaseRegressor
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented, documented_as
from ..shrinkage import get_strength, shrink
from ..shrinkage_search import StrengthSearch, iter_folds
from .builder import EncodedData, TreeBuilder, TreeSpec
from .display import VIEW_OPTIONS, TreeDisplay
from .grafting import graft, graft_seen_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..._export.diagram import Diagram
    from ..._files.contents import Contents
    from ..._rules.rule import Rule
    from ..._rules.rule_list import RuleList


@pickled_by_name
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


class BaseDecisionTree(BaseTreeModel):
    """An estimator of one tree. Every method that prunes or edits it returns a new estimator."""

    max_depth: int | None
    shrinkage: float | str = 0.0

    shrink = shrink
    shrinkage_ = property(get_strength)

    @property
    def tree_(self) -> Tree:
        """The fitted tree."""
        self._check_is_fitted()
        return self._model.trees[0]

    @tree_.setter
    def tree_(self, tree: Tree) -> None:
        old = self.tree_
        if not isinstance(tree, Tree):
            raise TypeError(f"tree_ must be a fasttree.Tree; got {type(tree).__name__}")
        if (tree.n_features, tree.n_values) != (old.n_features, old.n_values):
            raise ValueError(
                f"tree_ must have {old.n_features} features and {old.n_values} values; "
                f"got {tree.n_features} and {tree.n_values}"
            )
        check_trees(TreeArrays.of([tree]), self._schema, self._model.classes is not None)
        if tree is not old:
            self._set_tree(tree, 0.0)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's fraction of the total decrease in impurity; all zero for a single leaf."""
        return impurity_importances(self.tree_)

    def get_depth(self) -> int:
        """Count the splits on the longest path.

        Returns
        -------
        int
        """
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        """Count the leaves.

        Returns
        -------
        int
        """
        return self.tree_.n_leaves

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in.

        In C4.5 and ID3, a row that has no single branch to take at a split ends at that node.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers in ``tree_``.
        """
        return self._predict_leaves(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Find the nodes that each row passes through. Needs SciPy.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        scipy.sparse.csr_matrix of shape (n_rows, n_nodes)
            1 where the row visits the node.
        """
        return path_indicator([self.tree_], self._predict_leaves(X))[0]

    @documented(view_options=VIEW_OPTIONS)
    def to_rules(self, *, positive: Any = None, exact: bool = False) -> "Sequence[Rule]":
        """Write the tree as rules, one for each leaf that has rows.

        A training row that goes down one branch of every split meets its leaf's rule and no other.

        Parameters
        ----------
        {view_options}

        Returns
        -------
        sequence of Rule
            It prints one rule to a line.

        Examples
        --------
        >>> import fasttree as ft
        >>> X = {"age": [10, 20, 30, 40]}
        >>> model = ft.C45Classifier().fit(X, ["no", "no", "yes", "yes"])
        >>> print(model.to_rules())
        if age <= 20 then no (100% of 2 rows)
        if age > 20 then yes (100% of 2 rows)
        """
        from ..._rules.leaf_rules import tree_to_rules

        return tree_to_rules(self._diagram().with_options(positive, check_bool("exact", exact)))

    @documented_as(TreeDisplay.to_text)
    def to_text(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        return self._display().to_text(max_depth, positive=positive, exact=exact)

    @documented_as(TreeDisplay.describe_path)
    def describe_path(self, X: Any, *, positive: Any = None, exact: bool = False) -> str:
        return self._display().describe_path(X, positive=positive, exact=exact)

    @documented_as(TreeDisplay.plot)
    def plot(
        self,
        max_depth: int | Literal["auto"] | None = "auto",
        *,
        node: int = 0,
        max_branches: int | None = 12,
        ax: "Axes | None" = None,
        positive: Any = None,
        exact: bool = False,
    ) -> "Axes":
        return self._display().plot(
            max_depth, node=node, max_branches=max_branches, ax=ax, positive=positive, exact=exact
        )

    @documented_as(TreeDisplay.to_dot)
    def to_dot(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        return self._display().to_dot(max_depth, positive=positive, exact=exact)

    @documented_as(TreeDisplay.to_html)
    def to_html(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        return self._display().to_html(max_depth, positive=positive, exact=exact)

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
        keep = np.ones(self.tree_.n_nodes, bool)
        keep[check_indices("nodes", nodes, self.tree_.n_nodes)] = False
        return self._pruned_to(edits.collapse(self.tree_, keep))

    def graft(self, node: int, source: "BaseDecisionTree", source_node: int = 0) -> Self:
        """Replace a node by a subtree of this or another model.

        Columns are matched by name, and categories and classes by value. The subtree keeps its
        own predictions; its weights are scaled to those of the node that it replaces. Any shrinkage
        is undone first, and this model's is then applied to the whole tree.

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
        model = self._get_unshrunk_model()
        if not isinstance(source, BaseDecisionTree):
            raise TypeError(f"source must be a fitted fasttree tree; got {type(source).__name__}")
        for each in (self, source):
            each._check_one_label("graft")
        node = check_integer("node", node, 0, self.tree_.n_nodes - 1)
        root = check_integer("source_node", source_node, 0, source.tree_.n_nodes - 1)
        grafted = copy.copy(self)
        grafted._set_model(graft(model, node, source._get_unshrunk_model(), root), self.shrinkage_)
        grafted._seen_values = graft_seen_values(
            self._seen_values, model.schema, source._seen_values, source._model, root
        )
        return grafted

    def merge_leaves(self) -> Self:
        """Collapse every subtree that predicts one class, or one value, throughout.

        Returns
        -------
        estimator
            A new model. A merged leaf has the class probabilities of all its rows. Predictions stay
            the same, except where C4.5 averages several leaves for a row with a missing value.
        """
        tree, model = self.tree_, self._model
        predictions: NDArray[Any]
        if model.multilabel is not None:
            predictions = model.multilabel.best_classes(tree.value)
        else:
            predictions = tree.value if model.classes is None else best_classes(tree)[:, None]
        return self._pruned_to(pruning.merge_leaves(tree, predictions))

    def prune_reduced_error(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the smallest subtree with the least loss on rows that the fit did not see.

        The loss is the weight of wrong classes or, in regression, the squared error; under
        "absolute_error" it is that. With several labels it is the Brier score.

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
        criterion = "squared_error" if rows.multilabel else self._check_criterion()
        targets = rows.with_normalized_weights().targets(criterion)
        return self._pruned_to(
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
        return self._pruned_to(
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
            unpruned |= {"shrinkage": 0.0} if "shrinkage" in self._defaults() else {}
            params = copy.deepcopy(self.get_params()) | unpruned  # a fit may advance random_state
            model = copy.copy(self).set_params(**params).fit(X, y, sample_weight)
        alphas, impurities = cost_complexity.path(model.tree_)
        return PruningPath(ccp_alphas=alphas, impurities=impurities)

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        """Check the parameters, for trees that may each use this many of the data's features."""
        raise NotImplementedError

    def _check_criterion(self) -> str:
        return "entropy"

    def _check_shrinkage(self) -> float | None:
        """The strength, or None if it is to be cross-validated."""
        return check_shrinkage(self.shrinkage)

    def _fit(self, data: FitData) -> Self:
        rows = data.rows
        spec = self._make_spec(data, rows.matrix.n_columns)
        seed = resolve_seed(getattr(self, "random_state", None), spec.needs_seed)
        strength = self._check_shrinkage()
        encoded = EncodedData(data.schema, rows.matrix, self.n_jobs)
        with encoded.builder(spec, rows, spec.layout) as builder:
            tree, attributes, _, choose_shrinkage, splits_with_missing = builder.grow(rows, seed)
            if strength is None and choose_shrinkage is not None:
                strength = choose_shrinkage()
            elif strength is None:
                builder.keep_choices(attributes)
                strength = self._cross_validate_shrinkage(data, builder, spec.criterion, seed)
        model = TreeModel(data.schema, (tree,), data.classes, multilabel=rows.multilabel)
        seen = scan_training_splits(model, rows, self.n_jobs, splits_with_missing)
        self._set_fitted(model, strength, **attributes, _seen_values=seen)
        return self

    def _cross_validate_shrinkage(
        self, data: FitData, builder: TreeBuilder, criterion: str, seed: int
    ) -> float:
        random_state = getattr(self, "random_state", None)
        fold_seed = seed or resolve_seed(random_state, random_state is not None)

        def grow_folds(scheme: ValidationScheme) -> Iterator[tuple[Tree, NDArray[np.bool_]]]:
            weights = np.ones(len(data.rows.y)) if data.rows.weights is None else data.rows.weights
            for is_held_out in iter_folds(data.rows, scheme, fold_seed):
                training = replace(data.rows, weights=weights * ~is_held_out)
                yield builder.grow(training, seed).tree, is_held_out

        search = StrengthSearch(data.schema, data.rows, criterion, fold_seed, self.n_jobs)
        return search.choose(data.rows.validation_scheme(), grow_folds)

    def _are_valid_attributes(self, contents: "Contents") -> bool:
        return len(contents.trees) == 1 and contents.scalars.keys() == set(self._saved_scalars)

    def _check_one_label(self, method: str) -> None:
        if multilabel := self._get_model().multilabel:
            raise ValueError(f"{method} needs a tree of one label; this has {len(multilabel)}")

    def _pruned_to(self, tree: Tree) -> Self:
        """A copy of the estimator, given its tree with some subtrees collapsed."""
        nodes = match_pruned_nodes(tree.parent, tree.first_child, self.tree_.first_child)
        if self._shrinkage is not None:  # a node's shrunk value depends only on those above it
            keep = np.zeros(self.tree_.n_nodes, bool)
            keep[nodes] = tree.kind != Tree.LEAF
            tree = edits.collapse(self._unshrunk_tree, keep)
        pruned = copy.copy(self)
        pruned._set_tree(tree, self.shrinkage_)
        pruned._seen_values = self._seen_values.of_nodes(nodes)
        return pruned

    @property
    def _unshrunk_tree(self) -> Tree:
        return self._get_unshrunk_model().trees[0]

    def _set_tree(self, tree: Tree, strength: float) -> None:
        """Take a valid tree, whose nodes need not be those of the last, and shrink it."""
        self._set_model(replace(self._model, trees=(tree,)), strength)
        self._seen_values = self._seen_values.by_column()

    def _read_rows(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Read rows for pruning. A class that the model does not know has the label -1."""
        matrix, width = self._read(X), self.tree_.n_values
        check_index_alignment(X, y=y, sample_weight=sample_weight)
        if not isinstance(self, BaseClassifier):
            values = read_regression_target(y, matrix.n_rows, width)
            return Dataset(matrix, values, width, read_weights(sample_weight, matrix.n_rows))
        if multilabel := self._get_multilabel():
            codes = multilabel.match(y, matrix.n_rows)
            multilabel.check_known((codes < 0) & (multilabel.n_classes > 1), "y")
            return multilabel_rows(matrix, multilabel, codes, sample_weight, self.class_weight)
        classes, labels = read_labels(y, matrix.n_rows)
        weights = read_weights(sample_weight, matrix.n_rows)
        weights = apply_partial_class_weight(self.class_weight, classes, labels, weights)
        return Dataset(
            matrix, match_classes(classes, self.classes_).astype(np.int32)[labels], width, weights
        )

    def _diagram(self) -> "Diagram":
        from ..._export.diagram import build_diagram

        model, class_weight = self._get_model(), getattr(self, "class_weight", None)
        return build_diagram(
            model, 0, repr(self), class_weight, self._seen_values, self._shrinkage is not None
        )

    def _display(self) -> TreeDisplay:
        return TreeDisplay(self._diagram(), self._read)

    def _repr_html_(self) -> str | None:
        return self._display()._repr_html_() if self._is_fitted else None


class BaseTreeClassifier(BaseDecisionTree, BaseClassifier):
    """A single tree whose leaves hold class probabilities."""

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree.

        {fit_classes_in_groups}
        """
        options = self.categorical_features, self.class_weight, groups, self._takes_several_labels()
        return self._fit(read_classification(X, y, sample_weight, *options))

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
            Whether a split may be replaced by its heaviest branch.

        Returns
        -------
        estimator
            A new model.
        """
        self._check_one_label("prune_error_based")
        tree, level = self._unshrunk_tree, check_confidence(confidence)
        raising = check_bool("subtree_raising", subtree_raising)
        if X is y is sample_weight is None:
            weights = as_count_weights(tree.weight, tree.n_samples[0], tree.weight[0])
            return self._pruned_to(pruning.error_based(tree, level, weights))
        if raising and getattr(self, "monotonic_cst", None) is not None:
            raise ValueError(
                "raising a subtree could break monotonic_cst; pass subtree_raising=False"
            )
        rows = self._read_known_classes(X, y, sample_weight)
        if rows.matrix.sparse:  # raising reads a node's column many times
            rows = replace(rows, matrix=read_sparse(X, "csc"))
        targets = rows.targets(self._check_criterion())
        tree, raised = pruning.error_based_on_rows(
            tree, rows.matrix, targets, level, raising, has_all_branches=True
        )
        if not raised:
            return self._pruned_to(tree)
        tree = self._break_class_ties(pruning.recount(tree, rows.matrix, targets), y, len(rows.y))
        edited = copy.copy(self)
        edited._set_tree(tree, self.shrinkage_)
        return edited

    def simplify_rules(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        confidence: float = 0.25,
        max_rules: int | None = None,
        exact: bool = False,
    ) -> "RuleList":
        """Simplify the tree's rules into an ordered list with a default class, as C4.5rules does.

        Parameters
        ----------
        X : table
            The training rows.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Multiplied by the model's ``class_weight``. Weights count as rows; if their mean is
            under 1 they are first scaled to make it 1.
        confidence : float, default=0.25
            In (0, 0.5]. Lower drops more conditions.
        max_rules : int, optional
            The most rules in the list, besides the default. If it would be longer, a local search
            among the rules of all the tree's nodes finds the list with the least training error.
        exact : bool, default=False
            Whether to write conditions that hold for any row, and not only for rows like these.
            See `to_rules`. It changes no prediction.

        Returns
        -------
        RuleList
            It predicts by itself, and not always as the tree does.
        """
        from ..._rules.c45rules import build_rule_list

        self._check_one_label("simplify_rules")
        level, exact = check_confidence(confidence), check_bool("exact", exact)
        max_rules = check_optional_integer("max_rules", max_rules, 1)
        rows = self._read_known_classes(X, y, sample_weight)
        return build_rule_list(
            self._unshrunk_tree,
            self._schema,
            self.classes_,
            rows,
            level,
            self.n_jobs,
            max_rules,
            exact,
        )

    def _read_known_classes(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        """Read the training rows again, with weights that count as rows."""
        rows = self._read_rows(X, y, sample_weight)
        if rows.y.min() < 0:
            raise ValueError(f"y has a class at row {rows.y.argmin()} that the model does not know")
        return rows.with_count_weights()

    def _break_class_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        """Break ties between classes as a fit does."""
        return edits.break_class_ties(tree, declared_class_order(y, self.classes_, n_rows)[0])


class BaseTreeRegressor(BaseDecisionTree, BaseRegressor):
    """A single tree whose leaves hold a prediction for each output."""

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree.

        {fit_values_in_groups}
        """
        return self._fit(read_regression(X, y, sample_weight, self.categorical_features, groups))
