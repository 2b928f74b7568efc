from ..data.matrix import Matrix
from ..split.targets import Targets
from ..tree.tree_view import TreeView

class RowTraversal:
    def __init__(
        self,
        tree: TreeView,
        matrix: Matrix,
        targets: Targets,
        learns_fractions: bool,
        has_all_branches: bool,
    ) -> None: ...
