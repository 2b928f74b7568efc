from typing import Literal

from .matrix import Matrix
from .encoded_table import EncodedTable
from ..base.thread_pool import ThreadPool

def encode(
    matrix: Matrix, pool: ThreadPool, layout: Literal["byte_codes", "presorted", "ranks", "raw"] | None = None
) -> EncodedTable: ...
