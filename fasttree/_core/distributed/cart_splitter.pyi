from ..data.encoded_table import EncodedTable
from ..data.matrix import Matrix
from ..split.targets import Targets
from .cart_worker import CartHistogramBuilder

class HistogramSplitter:
    value_table: EncodedTable
    code_table: EncodedTable
    def __init__(
        self,
        builder: CartHistogramBuilder,
        targets: Targets,
        values: Matrix,
        codes: Matrix,
        weight_unit: float,
    ) -> None: ...
