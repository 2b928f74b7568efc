import numpy as np
from numpy.typing import NDArray

from .table import Table
from .targets import Targets
from .team import Team

class Search:
    keeps_workspace: bool
    rotates: bool
    tie_seed: int
    def __init__(
        self,
        table: Table,
        targets: Targets,
        team: Team,
        max_features: int,
        trends: NDArray[np.int8] | None,
        shuffles: bool = False,
        buckets: bool = True,
    ) -> None: ...
    def allow(self, features: NDArray[np.int32]) -> None: ...
    def allowed_features(self) -> list[int]: ...
