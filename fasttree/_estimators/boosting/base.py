"""What a fitted sum of trees can do."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._core.predict.batch_predict import predict_values
from ..._core.predict.compiled_model import CompiledModel
from ..._data.schema import Schema
from ..._model.link import Link
from ..._model.tree_model import BINNED_TRAVERSALS_PER_THREAD, TreeModel
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..base_tree_model import BaseTreeModel
from ..docstrings import documented
from .early_stopping import is_splitter

if TYPE_CHECKING:
    from ..._files.contents import Contents

VALIDATIONS = (None, "random", "blocks", "last", "splitter")  # a model file holds a place in this
_REQUIRED_ARRAYS = "train_loss_", "validation_loss_", "_gains", "_round_ends"


class Boosted(BaseTreeModel):
    """An ensemble whose trees add up to a score for each output."""

    train_loss_: NDArray[np.float64]
    validation_loss_: NDArray[np.float64]
    _gains: NDArray[np.float64]  # by column of the table
    _round_ends: NDArray[np.int64]  # the number of trees after each round
    _validation = np.zeros(1, np.int64)  # a place in VALIDATIONS

    _saved_arrays = (*_REQUIRED_ARRAYS, "_validation")

    @property
    def validation_(self) -> str | None:
        """How rows were held out: "random", "blocks", "last" or "splitter"; None if none were."""
        self._check_is_fitted()
        return VALIDATIONS[int(self._validation[0])]

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were kept."""
        self._check_is_fitted()
        return len(self._round_ends)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the gain of all the splits."""
        self._check_is_fitted()
        shares: NDArray[np.float64] = self._gains / (self._gains.sum() or 1.0)
        return shares

    @property
    def trees_(self) -> list[Tree]:
        """The fitted trees."""
        return list(self._get_model().trees)

    @documented()
    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the leaf that each row ends in, in each tree.

        {apply_ensemble}
        """
        return self._predict_leaves(X)

    def _keep(
        self, schema: Schema, trees: TreeArrays, classes: NDArray[Any] | None, **learnt: Any
    ) -> None:
        self._set_fitted(_summed(schema, trees, classes, learnt), **learnt)

    def _load_model(self, contents: "Contents") -> tuple[TreeModel, dict[str, Any]]:
        self._require_valid_file(self._are_sound(contents))
        trees = TreeArrays.of(contents.trees)
        return _summed(contents.schema, trees, contents.classes, contents.scalars), {}

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        matrix, views = self._read(X), TreeArrays.of(self._model.trees).views
        scores = np.zeros((matrix.n_rows, self._model.n_scores))
        n_threads = count_threads(self.n_jobs, matrix.n_rows // BINNED_TRAVERSALS_PER_THREAD)
        for start, stop in pairwise([0, *self._round_ends.tolist()]):
            scores += predict_values(
                CompiledModel(views[start:stop], average=False), matrix, n_threads
            )
            yield scores.copy()

    def _class_and_params(self) -> tuple[str, dict[str, Any]]:
        name, params = super()._class_and_params()
        if callable(params["loss"]):
            params["loss"] = "custom"
        if is_splitter(params["validation"]):
            params["validation"] = "splitter"
        return name, params

    def _are_sound(self, contents: "Contents") -> bool:
        if (
            contents.scalars.keys() != set(self._saved_scalars)
            or set(_REQUIRED_ARRAYS) - contents.arrays.keys()
        ):
            return False
        nodes, ends = TreeArrays.of(contents.trees).arrays, contents.arrays["_round_ends"]
        places = [[place] for place in range(len(VALIDATIONS))]
        return bool(
            len(nodes["value_data"]) == len(nodes["kind"])
            and nodes["missing_child"].min() >= 0
            and all(array.ndim == 1 for array in contents.arrays.values())
            and len(contents.arrays["_gains"]) == len(contents.schema.features)
            and contents.arrays.get("_validation", self._validation).tolist() in places
            and ends.dtype.kind == "i"
            and ends[-1:].tolist() == [len(contents.trees)]
            and (np.diff(ends, prepend=0) > 0).all()
        )


def _summed(
    schema: Schema, trees: TreeArrays, classes: NDArray[Any] | None, learnt: dict[str, Any]
) -> TreeModel:
    link: Link = "exp" if learnt.get("_is_logarithmic") else "identity"
    return TreeModel(schema, trees, classes, "sum", link=link if classes is None else "softmax")
