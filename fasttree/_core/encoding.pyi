from typing import Literal

from .matrix import Matrix
from .table import EncodedTable
from .team import ThreadPool

def encode(
    matrix: Matrix, pool: ThreadPool, layout: Literal["byte_codes", "presorted", "ranks", "raw"] | None = None
) -> EncodedTable: ...
