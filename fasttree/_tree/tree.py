"""The tree structure."""

import operator
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.predict.batch_predict import predict_leaves
from .._core.predict.compiled_model import CompiledModel
from .._core.tree.tree_ops import node_depths
from .._core.tree.tree_view import TreeView
from .._data.features.feature_types import NUMBER
from .._data.schema import Schema
from .._pickling import pickled_by_name, use_public_module
from . import layout


@use_public_module
@pickled_by_name
class Tree:
    """A fitted tree, as read-only arrays with one entry per node.

    Node 0 is the root. A node's children are adjacent and come after it. A node says which column
    it splits on, and each of its children says which values lead to it.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The attributes from ``kind`` to ``value_data`` below. They are copied and checked.
    n_features : int
        The number of columns in the table that the tree reads.
    n_values : int
        The length of a node's vector: classes or outputs.

    Attributes
    ----------
    kind : ndarray of uint8
        ``Tree.LEAF``, ``Tree.THRESHOLD`` or ``Tree.CATEGORY_SET``.
    feature : ndarray of int32
        The column that the node splits on; -1 in a leaf.
    first_child, n_children : ndarray of int32
        -1 and 0 in a leaf. An internal node has two or more children.
    missing_child : ndarray of int32
        Which child, counted from 0, takes missing values. ``Tree.EVERY_CHILD`` averages the
        children's predictions by their weights, and with ``Tree.NO_CHILD`` the node predicts.
    upper : ndarray of float64
        In the child of a threshold split, its bound: a value goes to the first child whose bound
        it does not exceed. Infinity in the last child, and NaN in other nodes.
    upper_remainder : ndarray of int16
        What to add to ``upper`` for an exact integer past 2**53; otherwise 0.
    n_samples, weight, impurity : ndarray
        Of the training rows with positive weight that reached the node.
    category_start, categories : ndarray
        ``categories[category_start[i]:category_start[i + 1]]`` are the numbers of the categories
        that lead to node ``i``, in ascending order. A category that no child lists goes to the
        last child if that lists none, and otherwise the way of missing values.
    value_start, value_index, value_data : ndarray
        The rows of ``value`` in compressed sparse form, which omits absent classes.
    """

    LEAF = layout.LEAF
    THRESHOLD = layout.THRESHOLD
    CATEGORY_SET = layout.CATEGORY_SET
    EVERY_CHILD = layout.EVERY_CHILD
    NO_CHILD = layout.NO_CHILD

    kind: NDArray[np.uint8]
    feature: NDArray[np.int32]
    first_child: NDArray[np.int32]
    n_children: NDArray[np.int32]
    missing_child: NDArray[np.int32]
    upper: NDArray[np.float64]
    upper_remainder: NDArray[np.int16]
    n_samples: NDArray[np.int32]
    weight: NDArray[np.float64]
    impurity: NDArray[np.float64]
    category_start: NDArray[np.int64]
    categories: NDArray[np.int32]
    value_start: NDArray[np.int64]
    value_index: NDArray[np.int32]
    value_data: NDArray[np.float64]
    n_features: int
    n_values: int

    def __init__(self, arrays: Mapping[str, NDArray[Any]], n_features: int, n_values: int) -> None:
        n_features, n_values = operator.index(n_features), operator.index(n_values)
        self._adopt(layout.checked_copy(arrays, n_features, n_values), n_features, n_values)

    @classmethod
    def _from_core(cls, arrays: dict[str, NDArray[Any]], n_features: int, n_values: int) -> Self:
        """Take over arrays that the core has just made, and which need no check."""
        tree = cls.__new__(cls)
        tree._adopt(arrays, n_features, n_values)
        return tree

    def _adopt(self, arrays: dict[str, NDArray[Any]], n_features: int, n_values: int) -> None:
        for array in arrays.values():
            array.setflags(write=False)
        vars(self).update(arrays, n_features=n_features, n_values=n_values)

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("a Tree cannot be changed; make a new one from edited arrays")

    __delattr__ = __setattr__

    def __getstate__(self) -> dict[str, Any]:
        return {"arrays": self.arrays, "n_features": self.n_features, "n_values": self.n_values}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Tree.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Tree: {self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.depth}>"

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that define the tree, by name."""
        return {name: getattr(self, name) for name in layout.DTYPES}

    @property
    def n_nodes(self) -> int:
        """The number of nodes, leaves included."""
        return len(self.kind)

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(self.kind == self.LEAF))

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        return int(self.node_depth.max())

    @cached_property
    def parent(self) -> NDArray[np.int32]:
        """Each node's parent; -1 for the root."""
        return _frozen(layout.parents(self.first_child, self.n_children))

    @cached_property
    def node_depth(self) -> NDArray[np.int32]:
        """The number of splits above each node."""
        return _frozen(node_depths(self.parent))

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """The bound of each node's first child; NaN unless the node splits at a threshold."""
        return _frozen(np.where(self.kind == self.THRESHOLD, self.upper[self.first_child], np.nan))

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """What each node predicts, of shape (n_nodes, n_values): probabilities, or outputs."""
        dense = np.zeros((self.n_nodes, self.n_values))
        nodes = np.repeat(np.arange(self.n_nodes), np.diff(self.value_start))
        dense[nodes, self.value_index] = self.value_data
        return _frozen(dense)

    def children(self, node: int) -> range:
        """List a node's children.

        Parameters
        ----------
        node : int

        Returns
        -------
        range
        """
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    # scikit-learn's names, so that a program that walks its trees can walk these.

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the node in which each row of numbers ends.

        A tree does not know the names or the categories of its columns. For a raw table, use the
        ``apply`` of the estimator.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        advice = "use the apply method of its estimator"
        if (self.kind == self.CATEGORY_SET).any():
            raise ValueError(f"this tree splits on categories; {advice}")
        if hasattr(X, "columns") or isinstance(X, Mapping):
            raise TypeError(f"a Tree cannot match columns by name; pass an array, or {advice}")
        matrix = Schema(None, (NUMBER,) * self.n_features).read(X, "Tree")
        return predict_leaves(self._compiled, matrix, 1).ravel()

    @property
    def node_count(self) -> int:
        """scikit-learn's name for ``n_nodes``."""
        return self.n_nodes

    @cached_property
    def max_depth(self) -> int:
        """scikit-learn's name for ``depth``."""
        return self.depth

    @property
    def n_node_samples(self) -> NDArray[np.int32]:
        """scikit-learn's name for ``n_samples``."""
        return self.n_samples

    @property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        """scikit-learn's name for ``weight``."""
        return self.weight

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        """Each node's first child; -1 in a leaf. Every split must have two branches."""
        if (n_branches := self.n_children.max()) > 2:
            raise AttributeError(
                f"a split of this tree has {n_branches} branches, so it has no children_left or "
                "children_right; use children(node)"
            )
        return _frozen(self.first_child.astype(np.intp))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        """Each node's second child; -1 in a leaf. Every split must have two branches."""
        return _frozen(self.children_left + (self.kind != self.LEAF))

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 where a split sends missing values to its first child, and 0 where to its second."""
        is_split = self.kind != self.LEAF
        if not np.isin(self.missing_child[is_split], (0, 1)).all():
            raise AttributeError(
                "a split of this tree sends missing values neither left nor right, so it has no "
                "missing_go_to_left; use missing_child"
            )
        return _frozen((is_split & (self.missing_child == 0)).astype(np.uint8))

    @cached_property
    def _view(self) -> TreeView:
        return TreeView(self.arrays, self.n_features, self.n_values)

    @cached_property
    def _compiled(self) -> CompiledModel:
        return CompiledModel([self._view])


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array
