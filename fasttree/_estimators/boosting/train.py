"""One fit of gradient boosting, from a task to a stack of trees."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._data.schema import Schema
from ..._fit_data import Dataset, FitData
from ..._memory import check_memory
from ..._parameters import check_bool
from ..._progress import progress
from ..._tree.ordinal import with_category_sets
from ..._tree.tree_arrays import TreeArrays
from ..._tree.unused_categories import used_target_encodings
from ..warm_start import check_warm_start, warn_no_new_trees
from .balancing import MeanPrediction, balance, mean_prediction
from .base import VALIDATIONS, Boosted
from .boosters import Material, boosting
from .custom_objective import custom_loss
from .early_stopping import Given, choose_division, hold_out
from .heavy_weights import with_light_rows_resolved
from .objectives import Floats, Loss
from .params import BoostingParameters, is_auto
from .rounds import Rounds, compromise_for
from .target_encoding import Columns, choose_columns
from .to_trees import interleave, stack_of


class Outline(NamedTuple):
    """All that a model needs besides its rounds."""

    schema: Schema
    features: NDArray[np.intp]  # the schema's column for each that was binned
    classes: NDArray[Any] | None
    loss: Loss
    masses: Floats  # as `Loss.masses` gives them
    first_round: int = 0
    mean_prediction: MeanPrediction | None = None
    n_discarded: int = 0  # of the models, which come first
    validation: str | None = None  # how their rows were held out


class Boosting(BoostingParameters, Boosted):
    """An estimator that grows a sum of trees."""

    def _loss_for(self, rows: Dataset, weights: Floats) -> Loss:
        raise NotImplementedError

    def _boost(self, given: Given, task: FitData, validation: Dataset | None) -> Self:
        X, X_val = given.X, given.X_val
        is_warm, seed = self._is_warm(task), self._seed()
        rows, weights = task.rows, with_light_rows_resolved(_about_one(task.rows))
        if rows.weights is not None:  # one that is too small to count may have become zero
            rows = replace(rows, weights=weights)
        loss = self._loss_for(rows, weights)
        if callable(self.loss):
            loss = custom_loss(loss, self.loss, rows.y.ravel(), weights)
        n_rows, n_outputs = int(np.count_nonzero(weights)), len(loss.bases)
        encoded = (
            self._encoded_so_far() if is_warm else self._encoded_columns(task.schema, n_outputs)
        )
        holds_out = self._stops_early(False) and X_val is None
        division = choose_division(self.validation, rows, holds_out or bool(encoded))
        min_count = self._min_samples_statistic()
        columns = choose_columns(task, loss, weights, encoded, division, min_count, seed)
        settings = self._settings(n_rows, len(columns.features), loss, X_val is not None, seed)
        held_out = hold_out(self.validation, given, rows, weights, division, settings)

        if n_outputs > 1:
            subject = f"Scores for {len(weights):,} rows and {n_outputs:,} classes"
            check_memory(8 * len(weights) * n_outputs, subject, "Use RecallTreeClassifier")
        material = _gather(columns, rows, weights, held_out.rows, X_val, validation)
        material.validation_weights = held_out.weights
        if (trends := self._trends(columns.schema, n_outputs)) is not None:
            material.trends = trends[columns.features]
        if is_warm:
            self._resume(material, columns, settings.n_rounds, X, X_val)
        else:
            material.scores = np.repeat(loss.bases[:, None], len(material.targets), axis=1)

        outline = Outline(
            columns.schema,
            np.array(columns.features),
            task.classes,
            loss,
            loss.masses(material.targets, material.weights, material.held_out, held_out.weights),
            material.first_round,
            partial(mean_prediction, X, weights),
            held_out.n_discarded,
            held_out.method,
        )
        self._take_rounds(boosting(material, loss, settings, self.n_jobs), outline)
        return self

    def _take_rounds(self, running: AbstractContextManager[Rounds], outline: Outline) -> None:
        """They are kept only after the block, since until then other threads may be adding some."""
        rounds = None
        try:
            with (
                running as rounds,
                progress(rounds.run(), rounds.most, self.verbose, "round") as counted,
            ):
                rounds.compromise = compromise_for(outline.loss, outline.masses)
                for _ in counted:
                    pass
        except KeyboardInterrupt:
            if rounds is not None:
                self._keep_rounds(rounds, outline)
            raise
        self._keep_rounds(rounds, outline)

    def _is_warm(self, task: FitData) -> bool:
        if not (check_bool("warm_start", self.warm_start) and self.__sklearn_is_fitted__()):
            return False
        if is_auto(self.n_estimators):  # the rounds so far have seen any rows that it would stop on
            raise ValueError('to add rounds, warm_start needs a number of n_estimators, not "auto"')
        check_warm_start(self, task)
        return True

    def _encoded_so_far(self) -> list[tuple[int, ...]]:
        derived, used = self._schema.derived, self._schema.used_columns
        sources = [] if derived is None else derived.sources.tolist()
        return [tuple(used.index(column) for column in group if column >= 0) for group in sources]

    def _resume(
        self, material: Material, columns: Columns, n_rounds: int, X: Any, X_val: Any
    ) -> None:
        """Start from the scores of the rounds so far."""
        if n_rounds < self.n_iter_:
            raise ValueError(f"n_estimators is {n_rounds}, but {self.n_iter_} rounds are fitted")
        if n_rounds == self.n_iter_:
            warn_no_new_trees()
        # A model file holds only the statistics that its trees use.
        given, known = (
            used_target_encodings(s, self._model.trees) for s in (columns.schema, self._schema)
        )
        if given != known:
            raise ValueError(
                "this model has target statistics, so warm_start needs the same rows, targets and "
                "weights; fit with target_statistics=False to go on with others"
            )
        matrices = [columns.read_again(X), *([] if X_val is None else [self._read(X_val)])]
        material.scores = np.concatenate(
            [self._model.raw_scores(m, self.n_jobs) for m in matrices]
        ).T.copy()
        material.first_round = self.n_iter_

    def _keep_rounds(self, rounds: Rounds, outline: Outline) -> None:
        schema, loss, n_rounds = outline.schema, outline.loss, rounds.n_to_keep()
        boosters = rounds.boosters[outline.n_discarded :]
        n_models, n_outputs = len(boosters), len(loss.bases)
        if n_rounds == 0:
            return
        nodes = interleave([booster.nodes() for booster in boosters], n_rounds, n_outputs)
        shape = schema.n_columns, n_outputs
        stack = stack_of(nodes, rounds.bin_mapper, outline.features, shape, 1 / n_models)
        gains = np.bincount(stack.arrays["feature"] + 1, nodes["split_gain"], shape[0] + 1)[1:]
        stack = with_category_sets(stack, schema)  # which reorders nodes, so after the gains
        learnt: dict[str, Any] = {
            "_gains": schema.attribute_to_sources(gains / n_models),
            "_round_ends": np.arange(1, n_rounds + 1) * n_models * n_outputs,
        }
        for is_held, name in enumerate(("train_loss_", "validation_loss_")):
            learnt[name] = loss.means(rounds.history()[:, is_held], outline.masses[is_held])
        if outline.validation is not None:
            learnt["_validation"] = np.array([VALIDATIONS.index(outline.validation)])
        if outline.first_round:
            learnt["_gains"] += self._gains
            learnt["_round_ends"] += len(self._model.trees)
            for name in ("_round_ends", "train_loss_", "validation_loss_"):
                learnt[name] = _joined(getattr(self, name), self.n_iter_, learnt[name])
            stack = TreeArrays.joining([TreeArrays.of(self._model.trees), stack])
        else:  # where the scores started goes into the first tree of each output
            bases = np.repeat(loss.bases, stack.sizes[:n_outputs])
            stack.arrays["value_data"][: len(bases)] += bases
        if outline.mean_prediction is not None:
            balance(self, schema, stack, loss, (n_rounds, n_models), outline.mean_prediction)
        self._keep(schema, stack, outline.classes, **learnt)


def _about_one(rows: Dataset) -> Floats:
    """The weights, scaled to a mean of 1 over the rows that have any."""
    if rows.weights is None:
        return np.ones(len(rows.y))
    weights: Floats = rows.weights / rows.weights.max()
    return weights * float(np.count_nonzero(weights) / weights.sum())


def _gather(
    columns: Columns,
    rows: Dataset,
    weights: Floats,
    held_out: Any,
    X_val: Any,
    others: Dataset | None,
) -> Material:
    targets, matrices = rows.y.ravel().astype(float, copy=False), [columns.matrix]
    if others is not None:
        matrices.append(columns.read_others(X_val))
        targets, weights = np.append(targets, others.y), np.append(weights, _about_one(others))
        held_out = np.pad(held_out, ((0, 0), (0, len(others.y))), constant_values=True)
    return Material(matrices, targets, weights, held_out, np.empty(0))


def _joined(old: Any, n_old: int, new: Any) -> Any:
    """By round, with NaN for the old rounds if they had no figures."""
    if len(new) and not len(old):
        old = np.full(n_old, np.nan)
    return np.append(old[:n_old], new)
