from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bins import Bins
from .slopes import Slopes
from .team import Team

def balancing_shift(excess: float) -> float: ...

class Booster:
    slopes: Slopes
    round: int
    drift: list[float]
    def __init__(
        self,
        bins: Bins,
        slopes: Slopes,
        shape: dict[str, Any],
        trends: NDArray[np.int8],
        stepping: dict[str, float],
        seed: int,
        first_round: int,
        team: Team,
        sibling: Booster | None,
    ) -> None: ...
    def advance(self, losses: NDArray[np.float64]) -> None: ...
    def nodes(self) -> NDArray[Any]: ...
