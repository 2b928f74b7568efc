"""A progress bar for ``verbose`` fits."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

_Item = TypeVar("_Item")


@contextmanager
def progress(
    items: Iterable[_Item], total: int, verbose: object, unit: str = "tree"
) -> Iterator[Iterable[_Item]]:
    """Yield the items, counted on a bar in the terminal or the notebook if ``verbose``."""
    if not verbose:
        yield items
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose needs tqdm: pip install tqdm") from error
    with closing(tqdm(items, total=total, unit=unit)) as bar:
        yield bar
