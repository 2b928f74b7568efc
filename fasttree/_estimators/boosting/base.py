"""What a fitted sum of trees can do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..._core.predict.batch_predict import predict_values
from ..._core.predict.compiled_model import CompiledModel
from ..._core.predict.engine_binned import BinnedForest
from ..._model.binned_engine import sieve_for
from ..._model.tree_model import SIFTS_PER_THREAD
from ..._threads import count_threads
from ..._tree.tree import Tree
from ..._tree.tree_arrays import TreeArrays
from ..ensemble.warm_start import Ensemble, Grove
from .validation import is_splitter

if TYPE_CHECKING:
    from ..._files.contents import Contents

VALIDATIONS = (None, "random", "blocks", "last", "splitter")  # a model file holds a place in this
_REQUIRED_ARRAYS = "train_loss_", "validation_loss_", "_gains", "_round_ends"


@dataclass(frozen=True, eq=False)
class _Summed(Grove):
    """Trees whose answers are added up."""

    trees: TreeArrays

    @property
    def n_values(self) -> int:
        return self.trees.n_values

    @cached_property
    def router(self) -> CompiledModel:
        return CompiledModel(self.trees.views, average=False)

    @cached_property
    def sieve(self) -> BinnedForest | None:
        return sieve_for(self.trees)


class Boosted(Ensemble):
    """An ensemble whose trees add up to a score for each output."""

    train_loss_: NDArray[np.float64]
    validation_loss_: NDArray[np.float64]
    _grove: _Summed
    _gains: NDArray[np.float64]  # by column of the table
    _round_ends: NDArray[np.int64]  # the number of trees after each round
    _validation = np.zeros(1, np.int64)  # a place in VALIDATIONS

    _arrays = (*_REQUIRED_ARRAYS, "_validation")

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
    def _sieve(self) -> BinnedForest | None:
        return self._grove.sieve

    def _read_scores(self, X: Any) -> NDArray[np.float64]:
        """Before any link, which subclasses add to `_predict_values`."""
        return super()._predict_values(X)

    def _staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        matrix, views = self._read(X), self._grove.trees.views
        scores = np.zeros((matrix.n_rows, self._grove.n_values))
        n_threads = count_threads(self.n_jobs, matrix.n_rows // SIFTS_PER_THREAD)
        for start, stop in pairwise([0, *self._round_ends.tolist()]):
            scores += predict_values(
                CompiledModel(views[start:stop], average=False), matrix, n_threads
            )
            yield scores.copy()

    def _make_grove(self, trees: Sequence[Tree], classifies: bool) -> Grove:
        return _Summed(TreeArrays.of(trees))

    def _count_values(self, classes: NDArray[Any]) -> int:
        return len(classes) if len(classes) > 2 else 1

    def _class_and_params(self) -> tuple[str, dict[str, Any]]:
        name, params = super()._class_and_params()
        if callable(params["loss"]):
            params["loss"] = "custom"
        if is_splitter(params["validation"]):
            params["validation"] = "splitter"
        return name, params

    def _are_sound(self, contents: "Contents") -> bool:
        if (
            contents.scalars.keys() != set(self._numbers)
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
