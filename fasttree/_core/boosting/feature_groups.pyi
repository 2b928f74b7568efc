from .binned_data import BinnedData
from ..base.thread_pool import ThreadPool

def build_feature_groups(bins: BinnedData, leaf_rows: int, pool: ThreadPool) -> None: ...
