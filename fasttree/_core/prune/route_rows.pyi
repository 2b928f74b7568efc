from ..data.matrix import Matrix
from ..tree.tree_view import TreeView
from ..split.targets import Targets

class RowTraversal:
    def __init__(
        self,
        tree: TreeView,
        matrix: Matrix,
        targets: Targets,
        learns_shares: bool,
        has_all_branches: bool,
    ) -> None: ...
