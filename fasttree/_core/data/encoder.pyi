from typing import Literal

from ..base.thread_pool import ThreadPool
from .encoded_table import EncodedTable
from .matrix import Matrix

def encode(
    matrix: Matrix,
    pool: ThreadPool,
    layout: Literal["byte_codes", "presorted", "ranks", "raw", "in_place"] | None = None,
) -> EncodedTable: ...
