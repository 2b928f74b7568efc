"""What every model of many trees can do once it is fitted."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._core.predict.compiled_model import CompiledModel
from ..._data.omitted_categories import schemas_match
from ..._data.schema import Schema
from ..._errors import warn
from ..._parameters import resolve_monotonic_cst
from ..._tree.importance import mean_importances
from ..._tree.tree import Tree
from ..base_tree_model import BaseTreeModel
from ..tree.spec import FitData

if TYPE_CHECKING:
    from ..._files.contents import Contents

MAX_TREES = 1_000_000

_CONSTRAINTS_CHANGED = "_constraints_changed"  # in a file: monotonic_cst was set after the fit


@dataclass(frozen=True, eq=False)
class Grove:
    """Trees, compiled when they first predict. With ``votes``, each backs one class that much."""

    trees: Sequence[Tree]
    votes: NDArray[np.float64] | None = None
    compiled: dict[str, Any] = field(default_factory=dict)  # other forms; never pickled

    @property
    def n_values(self) -> int:
        """The length of a node's vector."""
        return self.trees[0].n_values

    @cached_property
    def router(self) -> CompiledModel:
        """The trees, ready to predict."""
        return CompiledModel([tree._view for tree in self.trees], self.votes)

    def __reduce__(self) -> tuple[type["Grove"], tuple[object, ...]]:
        return type(self), (self.trees, self.votes)


class Ensemble(BaseTreeModel):
    """A model whose state is a schema, a list of trees, and what was learnt on the way."""

    _grove: Grove
    _numbers: tuple[str, ...] = ()  # the attributes that a fit may set, and a model file keeps
    _arrays: tuple[str, ...] = ()
    _fitted_constraints: Any = None  # the monotonic_cst that every tree is known to obey

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees."""
        self._check_is_fitted()
        return list(self._trees)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that a tree removes, averaged over the trees."""
        return mean_importances(self.trees_, self._tree_weights())

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
        """
        return self._ends(X)

    @property
    def _trees(self) -> Sequence[Tree]:
        return self._grove.trees

    @property
    def _compiled(self) -> CompiledModel:
        return self._grove.router

    def _tree_weights(self) -> NDArray[np.float64] | None:
        return None

    def _keep(
        self, schema: Schema, trees: Sequence[Tree], classes: NDArray[Any] | None, **learnt: Any
    ) -> None:
        """Become fitted. Nothing changes before this, so a failed fit loses nothing."""
        with self._all_or_nothing():
            for stale in (*self._numbers, *self._arrays):
                vars(self).pop(stale, None)
            vars(self).update(learnt, _fitted_constraints=copy.deepcopy(self._constraints()))
            self._grove = self._make_grove(trees, classes is not None)
            self._remember(schema, classes, self._grove.n_values)

    def _make_grove(self, trees: Sequence[Tree], classifies: bool) -> Grove:
        return Grove(tuple(trees), self._tree_weights() if classifies else None)

    def _require_like_table(self, task: FitData) -> None:
        """For adding trees to those that there are."""
        if not schemas_match(self._schema, task.schema):
            raise ValueError("warm_start needs the same columns, categories and units of time")
        known = getattr(self, "classes_", None)
        width = self.n_outputs_ if known is None else len(known)
        if task.rows.width != width or np.any(task.classes != known):
            raise ValueError("warm_start needs the same classes or number of outputs")
        self._require_obeyed_constraints(task.schema)

    def _constraints(self) -> Any:
        """The ``monotonic_cst`` of the next trees: this model's, or its ``estimator``'s."""
        return getattr(getattr(self, "estimator", self), "monotonic_cst", None)

    def _require_obeyed_constraints(self, schema: Schema) -> None:
        """A constraint may be dropped, but new trees cannot make the old ones obey a new one."""
        wanted = resolve_monotonic_cst(self._constraints(), schema)
        if wanted is None:
            return
        obeyed = resolve_monotonic_cst(self._fitted_constraints, schema)
        if (is_new := (wanted != 0) & (wanted != obeyed)).any():
            raise ValueError(
                f"monotonic_cst constrains {schema.name(schema.used_columns[is_new.argmax()])!r} in a way "
                "that the fitted trees need not obey; warm_start cannot add or reverse a constraint"
            )

    def _warn_of_no_new_trees(self) -> None:
        warn(
            "Warm-start fitting without increasing n_estimators adds no trees, so nothing is "
            "learnt from these rows. Raise n_estimators, or set warm_start=False to refit."
        )

    def _to_contents(self) -> "Contents":
        from ..._files.contents import Contents

        self._check_is_fitted()
        trees, classes, state = self._trees, getattr(self, "classes_", None), vars(self)
        numbers = {name: state[name] for name in self._numbers if name in state}
        arrays = {name: state[name] for name in self._arrays if name in state}
        fitted, current = self._fitted_constraints, self._constraints()
        if current is not None and not np.array_equal(fitted, current):
            numbers[_CONSTRAINTS_CHANGED] = 1.0
        return Contents(*self._class_and_params(), self._schema, classes, numbers, trees, arrays)

    def _from_contents(self, contents: "Contents") -> None:
        have_changed = contents.scalars.pop(_CONSTRAINTS_CHANGED, None)
        is_known = contents.scalars.keys() <= set(self._numbers)
        is_known &= contents.arrays.keys() <= set(self._arrays)
        self._check_contents(contents, True, is_known and self._are_sound(contents))
        self._keep(
            contents.schema, contents.trees, contents.classes, **contents.scalars, **contents.arrays
        )
        if have_changed:
            self._fitted_constraints = None

    def _are_sound(self, contents: "Contents") -> bool:
        """Whether the kernels can trust a file's arrays."""
        return True
