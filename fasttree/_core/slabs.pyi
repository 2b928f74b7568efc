from .bins import BinnedData
from .team import ThreadPool

def build_feature_groups(bins: BinnedData, leaf_rows: int, pool: ThreadPool) -> None: ...
