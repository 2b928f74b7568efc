"""The ways to take a model to where there is no Python."""

from collections.abc import Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Literal

from .._parameters import check_choice

if TYPE_CHECKING:
    from onnx import ModelProto


class Exported:
    """A model as SQL or ONNX."""

    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: Literal["sqlite", "duckdb", "postgresql"] = "sqlite",
        *,
        keep: str | Sequence[str] = (),
    ) -> str:
        """Write a query that predicts for each row of a table or view.

        Parameters
        ----------
        table : str, or sequence of str
            Its name, unquoted, or the parts of it: ``("sales", "orders")``. Its columns have the
            names that the model was fitted with, or ``x0``, ``x1`` and so on if there were none.
        dialect : {"sqlite", "duckdb", "postgresql"}, default="sqlite"
        keep : str, or sequence of str, optional
            Columns of the table to return too, such as its key.

        Returns
        -------
        str
            One ``SELECT``. Its first column is ``prediction``, or there is a ``prediction_0`` and
            so on for several outputs. A classifier adds ``probability_0`` and so on, in the order
            of ``classes_``.

        Raises
        ------
        ValueError
            If the engine cannot express the model exactly, or one of its limits is passed.

        Examples
        --------
        >>> import sqlite3
        >>> import fasttree as ft
        >>> model = ft.DecisionTreeRegressor().fit({"age": [10, 30]}, [5.0, 9.0])
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE guests AS SELECT 'Ann' AS name, 41 AS age")
        >>> database.execute(model.to_sql("guests", keep="name")).fetchall()
        [(9.0, 'Ann')]
        >>> database.close()
        """
        from .._export.blueprint import Blueprint
        from .._export.sql.convert import to_sql
        from .._export.sql.dialects import DIALECTS

        chosen = DIALECTS[check_choice("dialect", dialect, DIALECTS)]
        return to_sql(Blueprint.of(self), chosen, table, keep)

    def to_onnx(self, *, integers: Collection[Hashable] = ()) -> "ModelProto":
        """Build an ONNX model that predicts in double precision. Needs ``onnx``.

        It has an input of shape (n_rows,) for each column that was not left out, and each input's
        ``doc_string`` says what it takes. A model of numbers without names has one input, ``X``,
        of shape (n_rows, n_features).

        Parameters
        ----------
        integers : list of names or positions, optional
            Columns of numbers to take as int64, because a double would round them. A column with
            a threshold that no double can hold is always taken so.

        Returns
        -------
        onnx.ModelProto
            Its outputs are ``prediction`` and, for a classifier, ``probabilities``.

        Raises
        ------
        ValueError
            If ONNX cannot express the model exactly, or it is too large for one file.
        """
        try:
            import onnx  # noqa: F401
        except ImportError as error:
            raise ImportError('to_onnx needs onnx: pip install "fasttree[onnx]"') from error
        from .._export.blueprint import Blueprint
        from .._export.onnx.convert import to_onnx

        return to_onnx(Blueprint.of(self), integers)
