"""The exports take a `TreeModel` as it is."""

from .._model.tree_model import TreeModel


class Blueprint:
    @staticmethod
    def of(model: TreeModel) -> TreeModel:
        return model
