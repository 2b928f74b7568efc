from .matrix import Matrix
from .remote_counts import CartHistogramBuilder
from .table import EncodedTable
from .targets import Targets

class HistogramSplitter:
    value_table: EncodedTable
    code_table: EncodedTable
    def __init__(
        self, counter: CartHistogramBuilder, targets: Targets, values: Matrix, codes: Matrix, weight_unit: float
    ) -> None: ...
