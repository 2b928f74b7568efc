from .matrix import Matrix
from .nodes import TreeView
from .targets import Targets

class RowTraversal:
    def __init__(
        self,
        tree: TreeView,
        matrix: Matrix,
        targets: Targets,
        learns_shares: bool,
        has_all_branches: bool,
    ) -> None: ...
