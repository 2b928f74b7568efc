"""Tables that let another engine match values to categories as `CategoryFeature` does.

Each entry is found by asking the feature itself, so a value that matches one is matched rightly.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._data.columns import FactorColumn
from .._data.features.categories import CategoryFeature, match_key
from .._data.parsing.text import MISSING_WORDS

MISSING = -1


def numbers_of(feature: CategoryFeature, values: Iterable[Any]) -> dict[Any, int]:
    """Each value's category number, or `MISSING`. Unseen values are left out."""
    levels = list(dict.fromkeys(values))
    numbers = feature.convert(FactorColumn(np.arange(len(levels)), levels))[0].tolist()
    return {v: n for v, n in zip(levels, numbers, strict=True) if n < len(feature.categories)}


def exact_texts(feature: CategoryFeature) -> dict[str, int]:
    """The categories as they are written. Floats are not among them: engines round their text."""
    return numbers_of(feature, (str(c) for c in feature.category_codes if not isinstance(c, float)))


def loose_texts(feature: CategoryFeature) -> dict[str, int]:
    """Other usual ways to write the categories, once they are stripped and in lower case."""
    texts = ["NaN", "NaT"]
    for category in *sorted(MISSING_WORDS), *feature.category_codes:
        if not isinstance(category, float):
            for text in str(category).strip(), *_spell_moment(match_key(category)):
                texts += text, text.lower(), text.upper(), text.capitalize(), text.title()
    # With a space after it, a text cannot pass for a category that it happens to equal.
    n_spaces = (len(text) - len(text.rstrip()) for text in map(str, feature.category_codes))
    padding = " " * (1 + max(n_spaces, default=0))
    found = numbers_of(feature, (text + padding for text in texts))
    # Some engines lower only ASCII letters, so each result is listed.
    return {
        lowered.removesuffix(padding): number
        for text, number in found.items()
        for lowered in (
            text.casefold(),
            text.lower(),
            text.encode(errors="replace").lower().decode(),
        )
    }


def case_folds(feature: CategoryFeature) -> dict[str, str]:
    """For the letters beyond ASCII that can spell a category, the form that ignores case."""
    text = " ".join(map(str, feature.category_codes))
    folded = text.casefold()
    letters = {
        *text,
        *folded,
        *text.lower(),
        *"ß" * ("ss" in folded),
        *"ς" * ("ς".casefold() in folded),
    }
    letters |= {letter.upper() for letter in letters}
    return {
        letter: letter.casefold()
        for letter in sorted(letters)
        if len(letter) == 1 and not letter.isascii() and letter.casefold() != letter
    }


def doubles(feature: CategoryFeature) -> dict[float, int]:
    """The doubles that find a category, and that no other integer rounds to."""
    booleans = {float(c): number for c, number in feature.category_codes.items() if type(c) is bool}
    return feature.numeric_codes(as_text=False) | booleans


def _spell_moment(key: object) -> list[str]:
    """As databases and data frames write a date or datetime."""
    if not isinstance(key, tuple):
        return []
    seconds, nanoseconds = divmod(key[0], 10**9)
    day, clock = str(np.datetime64(seconds, "s")).split("T")
    digits = f".{nanoseconds:09}"
    fractions = [digits.rstrip("0").rstrip("."), digits[:4], digits[:7], digits]
    zones = [""] if key[1] == "datetime" else ["Z", "+00", "+00:00"]
    return [day] + [f"{day}{gap}{clock}{f}{z}" for gap in " T" for f in fractions for z in zones]
