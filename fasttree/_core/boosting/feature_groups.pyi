from ..base.thread_pool import ThreadPool
from .binned_data import BinnedData

def build_feature_groups(bins: BinnedData, leaf_rows: int, pool: ThreadPool) -> None: ...
