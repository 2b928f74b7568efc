from .matrix import Matrix
from .remote_counts import Counter
from .table import Table
from .targets import Targets

class RemoteSearch:
    of_values: Table
    of_codes: Table
    def __init__(
        self, counter: Counter, targets: Targets, values: Matrix, codes: Matrix, weight_unit: float
    ) -> None: ...
