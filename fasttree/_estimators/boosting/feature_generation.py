"""Choose the generated features of a fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._data.features.generated import GeneratedFeatures
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset
from .heavy_weights import Floats
from .objectives import Objective
from .params import UserParams
from .target_encoding import TrainingFeatures


class ChosenFeatures(NamedTuple):
    """Generated features, and their values by training row if those are cross-fitted."""

    generated: GeneratedFeatures
    values: NDArray[np.float32] | None = None


def choose_generated_features(
    given: UserParams,
    features: TrainingFeatures,
    rows: Dataset,
    weights: Floats,
    objective: Objective,
    scheme: ValidationScheme,
    seed: int,
    n_jobs: int | None,
) -> ChosenFeatures | None:
    """For a first fit on dense rows. A warm start goes on with the model's generated features."""
    return None
