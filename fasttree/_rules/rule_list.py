"""A decision list: ordered rules with a default class."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.rules.conditions import BranchConditions
from .._data.schema import Schema
from .._pickling import pickled_by_name
from .._threads import count_threads
from .._tree.branches import END, as_branches
from .._tree.tree import Tree
from ..metrics._scorers import accuracy_scorer
from .rule import Rule, RuleSequence

if TYPE_CHECKING:
    from .._files.contents import Contents

ROWS_PER_THREAD = 1024


@dataclass(frozen=True)
class Matcher:
    """Rules in order. Each is a row of indices into ``nodes``, whose branches are conditions."""

    tree: Tree
    nodes: NDArray[np.int32]
    rules: NDArray[np.int32]

    def without_unused_nodes(self) -> Self:
        """The same rules, without the conditions that no rule uses."""
        used = np.unique(self.rules[self.rules != END])
        rules = np.where(self.rules == END, END, np.searchsorted(used, self.rules))
        return type(self)(self.tree, self.nodes[used], np.ascontiguousarray(rules, np.int32))

    def first_rules(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """The first rule that each row meets, or the number of rules if it meets none."""
        n_threads = count_threads(n_jobs, matrix.n_rows // ROWS_PER_THREAD)
        return self._branches.find_first_match(self.rules, matrix, n_threads)

    def find_used_columns(self) -> NDArray[np.bool_]:
        """Flag the columns that some condition is on."""
        columns = self.tree.feature[self.tree.parent[self.nodes]]
        return np.bincount(columns, minlength=self.tree.n_features) > 0

    @cached_property
    def _branches(self) -> BranchConditions:
        return as_branches(self.tree, self.nodes)


@pickled_by_name
@dataclass(frozen=True, eq=False, repr=False)
class RuleList(Sequence[Rule]):
    """Rules in order: a row gets the class of the first that it meets, or else the default.

    A classifier's ``simplify_rules`` makes one. Each rule's support and confidence are those of
    the training rows that it decides, which are those that meet it and no earlier rule.

    Attributes
    ----------
    default : label
        The class of a row that meets no rule.
    classes_ : ndarray
        The model's classes.
    """

    classes_: NDArray[Any]
    _rules: RuleSequence
    _default_rule: Rule
    _class_indices: NDArray[np.intp]  # into classes_, for each rule and then the default
    _matcher: Matcher
    _schema: Schema
    _n_jobs: int | None

    @property
    def default(self) -> Any:
        """The class of a row that meets no rule."""
        return self._default_rule.prediction

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the rule that decides each row.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows,)
            Indices into the list; its length for a row that gets the default.
        """
        matcher = self._matcher
        matrix = self._schema.read(X, type(self).__name__, find_used=matcher.find_used_columns)
        return matcher.first_rules(matrix, self._n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict each row's class.

        Parameters
        ----------
        X : table, or one row as a dict
            Whatever the model takes. A missing value fails a condition that does not allow it.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        labels: NDArray[Any] = self.classes_[self._class_indices[self.apply(X)]]
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure accuracy.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            The weighted fraction of rows that are classified correctly.
        """
        predicted = self._class_indices[self.apply(X)]
        return accuracy_scorer(X, y, sample_weight, self.classes_, len(predicted))(predicted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule list to one file, which `fasttree.load` reads.

        The file holds no pickle. It includes the tree that the rules came from.

        Parameters
        ----------
        path : str or path
            Where to write; ``.ftree`` is the usual suffix.
        """
        from .._files.archive import write_model

        write_model(path, self._to_contents())

    def _to_contents(self) -> "Contents":
        from .._files.contents import Contents

        matcher, params = self._matcher, {"n_jobs": self._n_jobs}
        arrays: dict[str, NDArray[Any]] = {
            "nodes": matcher.nodes,
            "conditions": matcher.rules,
            "class_indices": self._class_indices.astype(np.int64),
        }
        rules = [
            [getattr(rule, field.name) for field in fields(rule)]
            for rule in (*self._rules, self._default_rule)
        ]
        return Contents(
            "RuleList", params, self._schema, self.classes_, {}, [matcher.tree], arrays, rules=rules
        )

    def _from_contents(self, contents: "Contents") -> None:
        rules, arrays = [Rule(*values) for values in contents.rules], contents.arrays
        if contents.classes is None or not _is_valid(contents, rules, len(contents.classes)):
            raise ValueError("its contents are not those of a RuleList")
        count_threads(n_jobs := contents.params.get("n_jobs"), 1)  # raises if it is invalid
        RuleList.__init__(
            self,
            contents.classes,
            RuleSequence(rules[:-1]),
            rules[-1],
            arrays["class_indices"].astype(np.intp),
            Matcher(contents.trees[0], arrays["nodes"], arrays["conditions"]),
            contents.schema,
            n_jobs,
        )

    def __getstate__(self) -> dict[str, Any]:
        from .._files.pickles import pack_contents

        return pack_contents(self._to_contents()) | {"n_jobs": self._n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from .._files.pickles import unpack_contents

        self._from_contents(unpack_contents(state, "RuleList", {"n_jobs": state["n_jobs"]}))

    def __len__(self) -> int:
        return len(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | Sequence[Rule]:
        return self._rules[index]

    def __repr__(self) -> str:
        if not self._rules:
            return str(self._default_rule)
        return f"{self._rules}\notherwise {self._default_rule._outcome}"


def _is_valid(contents: "Contents", rules: list[Rule], n_classes: int) -> bool:
    """Whether the rules can be printed, and the kernels can trust the arrays."""
    arrays = contents.arrays
    layout = {name: (array.dtype.str[1:], array.ndim) for name, array in arrays.items()}
    if layout != {"nodes": ("i4", 1), "conditions": ("i4", 2), "class_indices": ("i8", 1)}:
        return False
    nodes, conditions, indices = arrays["nodes"], arrays["conditions"], arrays["class_indices"]
    return bool(
        len(contents.trees) == 1
        and len(rules) == len(indices) == len(conditions) + 1
        and ((nodes > 0) & (nodes < contents.trees[0].n_nodes)).all()
        and ((conditions >= END) & (conditions < len(nodes))).all()
        and conditions.shape[1] > 0
        and (conditions[:, -1] == END).all()
        and ((indices >= 0) & (indices < n_classes)).all()
        and all(type(rule.conditions) is tuple for rule in rules)
        and all(type(text) is str for rule in rules for text in (*rule.conditions, rule._outcome))
    )
