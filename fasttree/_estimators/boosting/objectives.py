"""The base of the objectives of gradient boosting: everything that depends on the loss.

To add a loss, subclass `Objective`, and choose it in `choose_objective.py` or list it in
`REGRESSION_OBJECTIVES`. It needs a name and `gradients`, and usually `loss`, a link and
`check_targets`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.boosting.listwise_loss import ListwiseLoss
from ..._fit_data import Dataset
from ..._model.link import Link
from .heavy_weights import Floats
from .line_search import find_best_constant
from .target_summary import (
    TargetSummary,
    all_offsets,
    log_mean_exposure,
    subtract_offsets,
)

_MAX_LOG_OFFSET = 50  # above the mean; the kernels' exponentials are in single precision


class Objective:
    """A loss for one fit. `initialize` is called once, before the first round."""

    name: str  # the value of the estimators' `loss`
    link: Link = "identity"  # from scores to predictions
    quantiles: tuple[float, ...] = ()  # by output, for the link "sort"
    target_dtype: type = float
    has_queries = False  # whether it compares a row only with those of its own group
    is_distributable = False  # needs a kernel, no quantiles, and only `TargetSummary`'s methods
    is_robust = False  # to outliers, which target encoding must then clip
    # The `tolerance` of `combine_validation_losses`; None if the values of the loss are unknown.
    # Memorising groups costs a new group a bounded error, but an unbounded log loss.
    validation_tolerance: float | None = 1.44

    # The compiled kernel (see `losses.pxd`) and its arguments. Without one, `gradients` is called.
    kernel: str | None = None
    kernel_parameter = tie_gradient = 0.0

    # What the booster refits in each round; see `Refits` in `booster.pyx`.
    leaf_quantile = parameter_quantile = 0.0
    quantile_sample_rows = 0
    reweights_leaves = refits_intercept = False

    # Unit vectors over the outputs, on which vector leaves project in turn. None draws them.
    sketch_directions: NDArray[np.float32] | None = None

    # What the "auto" parameters depend on.
    informative_fraction = 1.0  # of the rows: less than 1 for imbalanced classes
    samples_splits = True  # whether a split may try only some features and thresholds
    tail_fraction = 1.0  # of a leaf's rows, that decide its value
    tied_fraction = 0.0  # of the weight, on the median target or on the lowest or highest
    prefers_vector_leaves = False  # they are at least as accurate, given enough rounds
    has_similar_outputs = False  # so vector leaves need no more rounds or leaves than one output

    init_score: Floats = np.zeros(1)  # the best constant, by output
    # Taken off the offsets, so that `init_score` is on the same scale with and without them.
    offset_center: Floats = np.zeros(1)
    target_scale = 1.0  # the core divides the targets by this, so that they are about 1
    # Of several regression outputs. The caller divides the core's targets and scores by these.
    output_scales: Floats | None = None
    loss_scale = 1.0  # from the kernel's loss to the one that is reported

    def __init__(self, **params: Any) -> None:
        """A regressor passes its checked ``alpha`` and ``tweedie_power``."""
        self.params = params

    def check_targets(self, y: Floats, label: str) -> None:
        """Raise ValueError for targets that the loss is not defined on."""

    def gradients(self, y: NDArray[Any], scores: Floats) -> tuple[Any, Any]:
        """Each row's gradient and hessian. Several outputs' scores are by row and output."""
        raise NotImplementedError

    def loss(self, y: NDArray[Any], scores: Floats) -> Floats | None:
        """Each row's loss. If None, the change in the loss is integrated from the gradients."""
        return None

    def min_loss(self, y: Floats) -> Floats | None:
        """The lowest value of the kernel's loss for each target, if it is not zero."""
        return None

    def initialize(self, targets: TargetSummary) -> None:
        """Set `init_score` and whatever else depends on the training targets."""
        is_additive = targets.has_offsets and self.link == "identity"
        self._fit_constant(targets.minus_offsets() if is_additive else targets)
        if targets.has_offsets and not is_additive:
            self.offset_center = self._find_offset_center(targets)
        if self.kernel is None and (best := self._find_intercept(targets)) is not None:
            self.init_score = best + self.offset_center

    @property
    def intercept(self) -> Floats:
        """The constant that a model starts from, and to which any offsets are added."""
        return self.init_score - self.offset_center

    def start_scores(self, n_rows: int, offsets: Floats | None) -> Floats:
        """The scores before the first round, by output and row."""
        if offsets is None:
            return np.repeat(self.init_score[:, None], n_rows, axis=1)
        return np.ascontiguousarray(offsets + self.intercept[:, None])

    def remove_offsets(self, y: NDArray[Any], offsets: Floats) -> tuple[Floats, Floats | float]:
        """A regressor's targets as they would be at one offset, and a factor on their weights.

        Under a log link these are rates and exposures, so that a weighted mean over any rows is
        their best constant.
        """
        if not self.has_log_scores:
            return subtract_offsets(y, offsets), 1.0
        logs = (offsets[0] - self.offset_center[0]).clip(-_MAX_LOG_OFFSET, _MAX_LOG_OFFSET)
        return y * np.exp(-logs), np.exp(self.exposure_power * logs)

    @property
    def exposure_power(self) -> float:
        """Under a log link, a row's hessian grows with this power of its exposure."""
        return 1.0

    @property
    def n_outputs(self) -> int:
        """The number of scores of a row."""
        return len(self.init_score)

    @property
    def score_scale(self) -> float:
        """The change of score for a step of 1 in the core."""
        return self.target_scale if self.link == "identity" else 1.0

    @property
    def gradient_scale(self) -> float:
        """The size of a gradient of 1 in the core."""
        return self.score_scale

    @property
    def has_log_scores(self) -> bool:
        """Whether scores are logarithms, so that one row can have most of the hessian."""
        return self.link == "exp"

    @property
    def max_step(self) -> float:
        """The largest change of score in one round. Newton's steps overshoot for rare targets."""
        return 1.0 if self.has_log_scores else math.inf

    def kernel_args(self) -> dict[str, Any]:
        """The loss, as `Gradients` takes it."""
        return {
            "kernel": self.kernel,
            "parameter": self.kernel_parameter,
            "unit": 1 / self.target_scale,
            "origin": float(self.init_score[0]),
            "tie_gradient": self.tie_gradient,
        }

    def refits(self) -> dict[str, float]:
        """The refits, as `Booster` takes them."""
        return {
            "leaf_quantile": self.leaf_quantile,
            "quantile_sample_rows": self.quantile_sample_rows,
            "parameter_quantile": self.parameter_quantile,
            "reweight_leaves": self.reweights_leaves,
            "intercept": self.refits_intercept,
        }

    def read_only_targets(self, y: NDArray[Any]) -> NDArray[Any]:
        """A copy for `gradients` and `loss`, which a user's function cannot overwrite."""
        copy: NDArray[Any] = y.astype(self.target_dtype)
        copy.setflags(write=False)
        return copy

    def stacked_gradients(self, y: NDArray[Any], scores: Floats) -> Floats:
        """Call `gradients` on scores by output and row, and stack its results in that layout."""
        by_row = scores_by_row(scores)
        result = self.gradients(y, by_row)
        try:
            gradients, hessians = (
                np.broadcast_to(np.asarray(part, float), by_row.shape) for part in result
            )
        except (TypeError, ValueError):
            raise ValueError(
                f"loss must return gradients and hessians of shape {by_row.shape}"
            ) from None
        return np.array([gradients.T, hessians.T]).reshape(2, *scores.shape)

    def _find_intercept(self, targets: TargetSummary) -> Floats | None:
        """Search with `gradients`. If that fails, the first round reports what is wrong."""
        y, shape = self.read_only_targets(targets.y), (self.n_outputs, len(targets.y))

        def derivatives(constant: Floats) -> Floats:
            scores = np.broadcast_to(constant[:, None], shape)
            offsets = targets.offsets
            return self.stacked_gradients(y, scores if offsets is None else scores + offsets)

        guesses = self.intercept, np.zeros(self.n_outputs), np.ones(self.n_outputs)
        return find_best_constant(derivatives, targets.weights, guesses, self.score_scale)

    def _find_offset_center(self, targets: TargetSummary) -> Floats:
        """Under a log link, so that the first predictions have the targets' total."""
        center, log_mean = log_mean_exposure(targets)
        if not log_mean - center < _MAX_LOG_OFFSET:
            raise ValueError(
                f"offset is too large in some rows for loss={self.name!r}. It is added to the "
                "logarithm of the prediction, so pass the logarithm of an exposure"
            )
        return np.array([log_mean])

    def _fit_constant(self, targets: TargetSummary) -> None:
        """Set the scales and `init_score`, which is only a first guess if there is no kernel."""
        mean = targets.mean()
        if self.link == "identity":
            self.init_score = np.array([mean])
            self.target_scale = targets.mean_deviation(mean) or 1.0
        elif targets.maximum() > 0:
            self.init_score, self.target_scale = np.log([mean]), mean
        else:
            raise ValueError(f"loss={self.name!r} needs some positive y")


class ListwiseObjective(Objective):
    """A loss in which a row's gradient depends on other rows. Only differences of scores matter."""

    kernel = "listwise"

    def make_loss(
        self, y: Floats, weights: Floats, queries: NDArray[np.int32] | None
    ) -> ListwiseLoss:
        """The core's loss of the rows that have a weight, of which there are some."""
        raise NotImplementedError

    def stand_in_targets(self, rows: Dataset, weights: Floats) -> Floats:
        """A number for each row, like a residual, that derived features are fitted to."""
        raise NotImplementedError

    def initialize(self, targets: TargetSummary) -> None:
        """The scores start at 0, or have a mean of 0 if there are offsets."""
        if targets.has_offsets:
            self.offset_center = targets.average(all_offsets)

    def kernel_args(self) -> dict[str, Any]:
        """`LossRows` makes a loss for each of its totals."""
        return super().kernel_args() | {"make_loss": self.make_loss}


def scores_by_row(scores: Floats) -> Floats:
    """Copy scores by output and row into the shape that ``decision_function`` gives."""
    return scores[0].copy() if len(scores) == 1 else scores.T.copy()
