from .nodes import TreeView

class Router:
    def __init__(self, tree: TreeView) -> None: ...
