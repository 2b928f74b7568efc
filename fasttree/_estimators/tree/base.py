"""What every model made of one tree can do once it is fitted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.predict.compiled_model import CompiledModel
from ..._core.tree.decision_paths import decision_paths
from ..._data.schema import Schema
from ..._fit_data import read_classification, read_regression
from ..._parameters import check_confidence, resolve_seed
from ..._tree.importance import impurity_importances
from ..._tree.tree import Tree
from ..base import BaseClassifier, BaseRegressor
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented
from .builder import EncodedData
from .display import Shown
from .editing import Editable, EditableClassifier
from .spec import FitData, TreeSpec

if TYPE_CHECKING:
    from ..._export.diagram import Diagram
    from ..._files.contents import Contents
    from ..._rules.rule import Rule
    from ..._rules.rule_list import RuleList


class BaseDecisionTree(Editable, BaseTreeModel, Shown):
    """A model whose whole state is a schema and a tree."""

    max_depth: int | None

    _learnt: tuple[str, ...] = ()  # the numbers that a fit finds, besides the tree

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in.

        In C4.5 and ID3, a row that has no one branch to take at a test ends at that test's node.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows,)
            Node numbers in ``tree_``.
        """
        return self._ends(X)[:, 0]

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
        try:
            from scipy.sparse import csr_matrix
        except ImportError as error:
            raise ImportError("decision_path needs SciPy: pip install scipy") from error
        leaves = self.apply(X)
        stops = np.cumsum(self.tree_.node_depth[leaves] + 1, dtype=np.int64)
        nodes = decision_paths(leaves, self.tree_.parent, stops)
        visits = np.ones(len(nodes), np.intp), nodes, np.concatenate(([0], stops))
        return csr_matrix(visits, shape=(len(leaves), self.tree_.n_nodes))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the tree removes; all zero for a lone leaf."""
        self._check_is_fitted()
        return impurity_importances(self.tree_)

    def get_depth(self) -> int:
        """Count the tests on the longest path.

        Returns
        -------
        int
        """
        self._check_is_fitted()
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        """Count the leaves.

        Returns
        -------
        int
        """
        self._check_is_fitted()
        return self.tree_.n_leaves

    def to_rules(self) -> "Sequence[Rule]":
        """Write the tree as rules, one for each leaf that has rows.

        A row that goes down one branch of every test meets its leaf's rule and no other.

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

        self._check_is_fitted()
        classes, class_weight = getattr(self, "classes_", None), getattr(self, "class_weight", None)
        return tree_to_rules(self.tree_, self._schema, classes, class_weight)

    def _diagram(self) -> "Diagram":
        from ..._export.diagram import Diagram

        self._check_is_fitted()
        classes, class_weight = getattr(self, "classes_", None), getattr(self, "class_weight", None)
        return Diagram(self.tree_, self._schema, classes, repr(self), class_weight=class_weight)

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self.__sklearn_is_fitted__() else None

    @property
    def _trees(self) -> Sequence[Tree]:
        return [self.tree_]

    @property
    def _compiled(self) -> CompiledModel:
        return self.tree_._compiled

    def _plan(self, task: FitData, n_columns: int) -> TreeSpec:
        """Check the parameters, for trees that may each use this many of the task's columns."""
        raise NotImplementedError

    def _fit(self, task: FitData) -> Self:
        rows = task.rows
        plan = self._plan(task, rows.matrix.n_columns)
        seed = resolve_seed(getattr(self, "random_state", None), plan.needs_seed)
        growers = EncodedData(task.schema, rows.matrix, self.n_jobs)
        with growers.in_turn(plan, rows, plan.layout) as grower:
            tree, learnt, _ = grower.grow(rows, seed)
        self._keep(task.schema, tree, task.classes, learnt)
        return self

    def _keep(
        self, schema: Schema, tree: Tree, classes: NDArray[Any] | None, learnt: dict[str, float]
    ) -> None:
        """Become fitted. Nothing changes before this, so a failed fit loses nothing."""
        with self._all_or_nothing():
            self._remember(schema, classes, tree.n_values)
            vars(self).update(learnt, tree_=tree)

    def _to_contents(self) -> "Contents":
        from ..._files.contents import Contents

        self._check_is_fitted()
        classes = getattr(self, "classes_", None)
        learnt = {name: getattr(self, name) for name in self._learnt}
        return Contents(*self._class_and_params(), self._schema, classes, learnt, [self.tree_])

    def _from_contents(self, contents: "Contents") -> None:
        is_whole = contents.scalars.keys() == set(self._learnt) and not contents.arrays
        self._check_contents(contents, len(contents.trees) == 1, is_whole)
        self._keep(contents.schema, contents.trees[0], contents.classes, contents.scalars)


class BaseTreeClassifier(BaseDecisionTree, EditableClassifier, BaseClassifier):
    """A single tree whose leaves hold class shares."""

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree.

        {fit_classes_in_groups}
        """
        schema, classes, rows = read_classification(
            X, y, sample_weight, self.categorical_features, self.class_weight, groups
        )
        return self._fit(FitData(schema, rows, classes, y))

    def simplify_rules(
        self, X: Any, y: Any, sample_weight: Any = None, *, confidence: float = 0.25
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

        Returns
        -------
        RuleList
            It predicts by itself, and not always as the tree does.
        """
        from ..._rules.c45rules import build_rule_list

        level = check_confidence(confidence)
        rows = self._read_known_classes(X, y, sample_weight)
        return build_rule_list(self.tree_, self._schema, self.classes_, rows, level, self.n_jobs)


class BaseTreeRegressor(BaseDecisionTree, BaseRegressor):
    """A single tree whose leaves hold an estimate for each output."""

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the tree.

        {fit_values_in_groups}
        """
        schema, rows = read_regression(X, y, sample_weight, self.categorical_features, groups)
        return self._fit(FitData(schema, rows))
