"""A model file that also holds what `fit` was told, so that it need not be said again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._estimators.loading import estimator_from_contents
from .._files.archive import read_model, write_model


@dataclass(frozen=True)
class Saved:
    """A model, the name of its target, and the ``--missing`` words."""

    model: Any
    target: str | None
    missing: Sequence[str]

    def write(self, path: str) -> None:
        """Write a file that `fasttree.load` reads too. Equal models give equal bytes."""
        contents = self.model._to_contents()
        schema = replace(contents.schema, missing_markers=tuple(self.missing))
        write_model(path, replace(contents, schema=schema, target=self.target))


def read_saved(path: str) -> Saved:
    """Read any model file."""
    contents = read_model(path)
    return Saved(
        estimator_from_contents(contents, path), contents.target, contents.schema.missing_markers
    )
