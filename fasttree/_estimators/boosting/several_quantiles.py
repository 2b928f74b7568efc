"""The objective of several quantiles of one target."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._model.link import rank_quantiles
from .objectives import Objective
from .regression_objectives import Quantile
from .target_summary import TargetSummary

_LOCATION_ROUNDS = 3  # for each round that splits on the spread
# A leaf's sample has about this many rows beyond the outermost quantile. The learning rate averages
# the noise away, and larger samples were slower and no more accurate.
_SAMPLED_TAIL_ROWS = 13
_MIN_SAMPLE_ROWS = 128


class SeveralQuantiles(Objective):
    """The mean of several pinball losses, with a score for each. The link sorts the scores."""

    name, link, kernel = Quantile.name, "sort", "pinballs"
    is_robust, validation_tolerance = True, Quantile.validation_tolerance
    prefers_vector_leaves = has_similar_outputs = True  # quantiles mostly move together

    def __init__(self, quantiles: tuple[float, ...]) -> None:
        self.quantiles, self._parts = quantiles, [Quantile(alpha=level) for level in quantiles]
        self.sketch_directions = _location_and_spread(quantiles)

    @property
    def score_scale(self) -> float:
        """The scores are in the units of the targets."""
        return self.target_scale

    @property
    def gradient_scale(self) -> float:
        """The gradients have no unit."""
        return 1.0

    def initialize(self, targets: TargetSummary) -> None:
        """Each score starts as that of a fit to its quantile alone."""
        parts = self._parts
        for part in parts:
            part.initialize(targets)
        self.init_score = np.concatenate([part.init_score for part in parts])
        self.target_scale = min(part.target_scale for part in parts)
        self.loss_scale = self.target_scale / len(parts)
        self.tied_fraction = parts[0].tied_fraction
        tail = min(part.tail_fraction for part in parts)
        self.quantile_sample_rows = max(round(_SAMPLED_TAIL_ROWS / tail), _MIN_SAMPLE_ROWS)
        # All the quantiles choose a shared leaf, so it can be smaller than one for a tail alone.
        self.tail_fraction = math.sqrt(tail)

    def kernel_args(self) -> dict[str, Any]:
        """With the core's `OutputQuantile` for each output."""
        quantiles = [
            {"level": part.leaf_quantile, "tie_gradient": part.tie_gradient, "rank": rank}
            for part, rank in zip(self._parts, rank_quantiles(self.quantiles), strict=True)
        ]
        return super().kernel_args() | {"quantiles": quantiles}


def are_valid_quantiles(quantiles: NDArray[Any], n_scores: int) -> bool:
    """Whether an array from a model file has a distinct quantile for each score."""
    return bool(
        quantiles.dtype == np.float64
        and quantiles.shape == np.unique(quantiles).shape == (n_scores,)
        and ((quantiles > 0) & (quantiles < 1)).all()
    )


def _location_and_spread(quantiles: tuple[float, ...]) -> NDArray[np.float32]:
    """Unit vectors along which a normal distribution's quantiles move as it shifts and widens."""
    directions = [np.ones(len(quantiles))] * _LOCATION_ROUNDS
    normal = np.array(list(map(NormalDist().inv_cdf, quantiles)))
    if np.ptp(normal):
        directions.append(normal - normal.mean())
    return np.array([each / np.linalg.norm(each) for each in directions], np.float32)
