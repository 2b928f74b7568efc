"""The attributes that describe the columns of a `Table` or a `Predictor`."""

from collections.abc import Hashable
from typing import Any

from .._data.features.categories import CategoryFeature
from .._data.schema import Schema
from .._parameters import check_integer


class Columns:
    """Those of the training table, in order. A tree's ``feature`` counts them from 0."""

    _schema: Schema

    @property
    def n_features(self) -> int:
        """The number of columns that a tree may split on."""
        return self._schema.n_columns

    @property
    def names(self) -> tuple[Hashable, ...] | None:
        """Those of the table's columns; None if they had none."""
        return self._schema.names

    def categories(self, feature: int) -> list[Any] | None:
        """List a column's categories in the order of their numbers.

        Parameters
        ----------
        feature : int

        Returns
        -------
        list, or None if the column does not hold categories
        """
        index = check_integer("feature", feature, 0, self.n_features - 1)
        features = self._schema.features
        kind = features[index] if index < len(features) else None
        return list(kind.categories) if isinstance(kind, CategoryFeature) else None
