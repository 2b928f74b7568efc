"""Text, plots, DOT and HTML of one tree, whether it is an estimator or part of an ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ..._core.data.matrix import Matrix
from ..._parameters import (
    UNLIMITED,
    check_bool,
    check_choice,
    check_integer,
    check_optional_integer,
)
from ..docstrings import documented

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..._export.diagram import Diagram

_MAX_NODES_IN_A_NOTEBOOK = 200

VIEW_OPTIONS = """positive : class label, optional
            Show this class's rate in every node, in place of the predicted class.
        exact : bool, default=False
            Whether to write conditions that hold for any row. By default they hold for rows like
            the training rows: "or missing" appears only where some were missing, and a column of
            integers has integer thresholds. Long sets of categories are shortened too."""


@dataclass(frozen=True, eq=False, repr=False)
class TreeDisplay:
    """A tree as text, a plot, DOT or HTML."""

    _diagram: "Diagram"
    _read_row: Callable[[Any], Matrix]

    def __repr__(self) -> str:
        return f"<{self._diagram.title}>"

    @documented(view_options=VIEW_OPTIONS)
    def to_text(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        """Write the tree as indented conditions, one to a line.

        Parameters
        ----------
        max_depth : int, optional
            Summarise whatever lies below this many splits.
        {view_options}

        Returns
        -------
        str
        """
        from ..._export.text import tree_to_text

        return tree_to_text(
            self._with_options(positive, exact), check_optional_integer("max_depth", max_depth, 0)
        )

    @documented(view_options=VIEW_OPTIONS)
    def describe_path(self, X: Any, *, positive: Any = None, exact: bool = False) -> str:
        """Describe one row's decision path: each condition that it meets, and the prediction.

        Where C4.5 divides the row, every part is followed, with its fraction of the row.

        Parameters
        ----------
        X : one row as a dict, or a table of one row
        {view_options}

        Returns
        -------
        str

        Examples
        --------
        >>> import fasttree as ft
        >>> X = {"age": [10, 20, 30, 40, 50]}
        >>> model = ft.C45Classifier().fit(X, ["no", "no", "yes", "yes", "yes"])
        >>> print(model.describe_path({"age": None}))
        all rows: yes (60% of 5 rows)
        age is missing, so the row is divided
        40% as if age <= 20: no (100% of 2 rows)
        60% as if age > 20: yes (100% of 3 rows)
        Prediction: yes, with probability 60%
        """
        from ..._export.text import decision_path_to_text

        row = self._read_row(X)
        if row.n_rows != 1:
            raise ValueError(f"X must be one row; got {row.n_rows}")
        return decision_path_to_text(self._with_options(positive, exact), row)

    @documented(view_options=VIEW_OPTIONS)
    def plot(
        self,
        max_depth: int | Literal["auto"] | None = "auto",
        *,
        node: int = 0,
        max_branches: int | None = 12,
        ax: "Axes | None" = None,
        positive: Any = None,
        exact: bool = False,
    ) -> "Axes":
        """Draw the tree from left to right, with bands as thick as their rows. Needs matplotlib.

        Parameters
        ----------
        max_depth : int, "auto" or None, default="auto"
            Summarise whatever lies below this many splits. "auto" draws as many levels as fit on a
            page, and None draws them all. Over 1,000 boxes are refused.
        node : int, default=0
            Start from this node of the tree. Each box shows its number.
        max_branches : int or None, default=12
            A split with more branches has the smallest gathered in one box.
        ax : matplotlib Axes, optional
            The plot is scaled to fit it. By default a figure of the right size is made.
        {view_options}

        Returns
        -------
        matplotlib Axes
        """
        from ..._plots.tree import draw_tree
        from ..._plots.tree_layout import build_boxes

        diagram = self._with_options(positive, exact)
        if isinstance(max_depth, str):
            check_choice("max_depth", max_depth, ["auto"])
        else:
            max_depth = check_optional_integer("max_depth", max_depth, 0)
        top = check_integer("node", node, 0, diagram.tree.n_nodes - 1)
        limit = check_optional_integer("max_branches", max_branches, 2) or UNLIMITED
        return draw_tree(diagram, build_boxes(diagram, top, max_depth, limit), ax)

    @documented(view_options=VIEW_OPTIONS)
    def to_dot(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        """Write the tree in Graphviz's DOT language. Save it as UTF-8.

        Parameters
        ----------
        max_depth : int, optional
            Summarise whatever lies below this many splits.
        {view_options}

        Returns
        -------
        str
        """
        from ..._export.dot import tree_to_dot

        return tree_to_dot(
            self._with_options(positive, exact), check_optional_integer("max_depth", max_depth, 0)
        )

    @documented(view_options=VIEW_OPTIONS)
    def to_html(
        self, max_depth: int | None = None, *, positive: Any = None, exact: bool = False
    ) -> str:
        """Write the tree as a web page whose nodes fold. It has no script and loads nothing.

        A notebook shows the same view, of as many levels as hold 200 nodes.

        Parameters
        ----------
        max_depth : int, optional
            Summarise whatever lies below this many splits.
        {view_options}

        Returns
        -------
        str
        """
        from ..._export.html import tree_to_html

        return tree_to_html(
            self._with_options(positive, exact), check_optional_integer("max_depth", max_depth, 0)
        )

    def _with_options(self, positive: Any, exact: bool) -> "Diagram":
        return self._diagram.with_options(positive, check_bool("exact", exact))

    def _repr_html_(self) -> str | None:
        from ..._export.html import tree_to_notebook_html

        return tree_to_notebook_html(self._diagram, _MAX_NODES_IN_A_NOTEBOOK)
