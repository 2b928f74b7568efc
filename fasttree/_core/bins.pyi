import numpy as np
from numpy.typing import NDArray

from .cuts import Cuts
from .matrix import Matrix
from .team import Team

class Bins:
    cuts: Cuts
    n_rows: int
    n_counted: int
    n_columns: int

def bin_rows(matrices: list[Matrix], cuts: Cuts, team: Team) -> Bins: ...
def borrow_bins(columns: NDArray[np.uint8], cuts: Cuts) -> Bins: ...
def outline_bins(cuts: Cuts) -> Bins: ...
