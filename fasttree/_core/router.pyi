from .nodes import TreeView

class Router:
    def __init__(self, trees: list[TreeView]) -> None: ...
