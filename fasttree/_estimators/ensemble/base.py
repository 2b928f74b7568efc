"""The base class of ensembles whose trees could each be an estimator of their own."""

import copy
import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from ..._data.weights import apply_class_weight, apply_label_weights
from ..._fit_data import Dataset, FitData, read_classification, read_regression
from ..._model.tree_model import TreeModel
from ..._tree.importance import mean_importances
from ..._tree.paths import path_indicator
from ..._tree.tree import Tree
from ..base import BaseClassifier
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented
from ..shrinkage import check_member_shrinkage
from ..tree.base import BaseDecisionTree
from .draws import Draws
from .sampling import RandomSample

if TYPE_CHECKING:
    from ..._files.contents import Contents

_sample_fields = operator.attrgetter(*RandomSample.__slots__)  # `astuple` would copy deeply
_draws_fields = operator.attrgetter(*(field.name for field in fields(Draws)))


class BaseEnsemble(BaseTreeModel):
    """An ensemble whose members are all grown as ``estimator_`` would grow a tree."""

    n_estimators: int
    random_state: Any
    verbose: int
    _row_samples: tuple[RandomSample | None, ...]  # by tree, in bagging and forests
    _draws: Draws | None = None

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees."""
        return list(self._get_model().trees)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's fraction of a tree's decrease in impurity, averaged over the trees."""
        model = self._get_model()
        return mean_importances(model.trees, model.tree_weights)

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the parameters of the members."""
        self._check_is_fitted()
        return self._make_member()

    @property
    def estimators_(self) -> list[BaseDecisionTree]:
        """Each tree as an estimator of its own, which reads the same tables as the ensemble."""
        return self[:]

    def __len__(self) -> int:
        return len(self._get_model().trees)

    def __bool__(self) -> bool:
        """Always true, since ``model or default`` must not ask an unfitted model for its length."""
        return True

    @overload
    def __getitem__(self, index: SupportsIndex) -> BaseDecisionTree: ...
    @overload
    def __getitem__(self, index: slice) -> list[BaseDecisionTree]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        trees = self._get_unshrunk_model().trees
        if isinstance(index, slice):
            return list(self._as_estimators(trees[index]))
        return next(self._as_estimators([trees[operator.index(index)]]))

    def __iter__(self) -> Iterator[BaseDecisionTree]:
        return iter(self.estimators_)

    def _as_estimators(self, trees: Iterable[Tree]) -> Iterator[BaseDecisionTree]:
        """An estimator for each of some of the unshrunk trees."""
        template, model = self.estimator_, self._get_model()
        template.shrinkage = self._shrinkage_strength
        alpha = getattr(template, "ccp_alpha", 0.0)
        alpha = math.nan if isinstance(alpha, str) else float(alpha)
        attributes: dict[str, Any] = dict.fromkeys(template._saved_scalars, alpha)
        attributes["_seen_values"] = self._seen_values
        for tree in trees:
            member = copy.copy(template)
            own = TreeModel(model.schema, (tree,), model.classes, multilabel=model.multilabel)
            member._set_fitted(own, self._shrinkage_strength, **attributes)
            yield member

    @documented()
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        {apply_ensemble}
        """
        return self._predict_leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """Find the nodes that each row passes through, in each tree. Needs SciPy.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        indicator : scipy.sparse.csr_matrix of shape (n_rows, n_nodes)
            1 where the row visits the node. The nodes of one tree follow those of the last.
        n_nodes_ptr : ndarray of shape (n_trees + 1,)
            Tree ``i`` has the columns from ``n_nodes_ptr[i]`` up to ``n_nodes_ptr[i + 1]``.
        """
        return path_indicator(self.trees_, self._predict_leaves(X))

    def _class_and_params(self) -> tuple[str, dict[str, Any]]:
        name, params = super()._class_and_params()
        if callable(params.get("oob_score")):  # a file holds no function
            params["oob_score"] = "custom"
        return name, params

    def _to_contents(self) -> "Contents":
        contents = super()._to_contents()
        if hasattr(self, "_row_samples"):
            contents.unsaved["row_samples"] = [s and _sample_fields(s) for s in self._row_samples]
        if self._draws is not None:
            contents.unsaved["draws"] = _draws_fields(self._draws)
        return contents

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        model, attributes = super()._load_model(contents)
        if (samples := contents.unsaved.get("row_samples")) is not None:
            attributes["_row_samples"] = tuple(s and RandomSample(*s) for s in samples)
        if "draws" in contents.unsaved:
            attributes["_draws"] = Draws(*contents.unsaved["draws"])
        return model, attributes

    def _make_member(self) -> BaseDecisionTree:
        """Make an unfitted tree with the parameters of the members."""
        raise NotImplementedError

    def _clone_member(self, estimator: Any, default: BaseDecisionTree) -> BaseDecisionTree:
        """Check the ``estimator`` parameter, and make an unfitted copy of it."""
        if estimator is None:
            return default
        is_classifier = isinstance(self, BaseClassifier)
        is_tree = isinstance(estimator, BaseDecisionTree)
        if not is_tree or isinstance(estimator, BaseClassifier) != is_classifier:
            task = "classification" if is_classifier else "regression"
            raise TypeError(
                f"estimator must be a fasttree {task} tree; "
                f"got {type(estimator).__module__.partition('.')[0]}'s {estimator!r}"
            )
        advice = "set it on the ensemble" if hasattr(self, "shrink") else "AdaBoost has none"
        check_member_shrinkage(estimator, advice)
        member: BaseDecisionTree = type(estimator)(**estimator.get_params())
        return member

    def _read_fit_data(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, class_weight: Any = None
    ) -> FitData:
        categorical = self.categorical_features
        if categorical is None:
            categorical = self._make_member().categorical_features
        if isinstance(self, BaseClassifier):
            options = categorical, class_weight, groups, self._takes_several_labels()
            return read_classification(X, y, sample_weight, *options)
        return read_regression(X, y, sample_weight, categorical, groups)


def with_member_class_weight(member: BaseDecisionTree, data: FitData, rows: Dataset) -> Dataset:
    """Multiply the rows' weights by the member's own ``class_weight``."""
    class_weight = getattr(member, "class_weight", None)
    if class_weight is None:
        return rows
    if rows.multilabel is not None:
        codes = rows.codes_by_label.T
        weights = apply_label_weights(class_weight, rows.multilabel, codes, rows.weights)
    else:
        assert data.classes is not None
        weights = apply_class_weight(class_weight, data.classes, rows.y, rows.weights)
    return replace(rows, weights=weights)
