from ..data.matrix import Matrix
from .cart_worker import CartHistogramBuilder
from ..data.encoded_table import EncodedTable
from ..split.targets import Targets

class HistogramSplitter:
    value_table: EncodedTable
    code_table: EncodedTable
    def __init__(
        self, counter: CartHistogramBuilder, targets: Targets, values: Matrix, codes: Matrix, weight_unit: float
    ) -> None: ...
