"""Lookup tables with which another engine maps values to category codes.

Each entry comes from the `CategoryFeature` itself, so a value that is found gets the right code.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._data.columns import FactorColumn
from .._data.features.categories import CategoryFeature, match_key
from .._data.parsing.text import MISSING_WORDS

MISSING = -1


def find_codes(feature: CategoryFeature, values: Iterable[Any]) -> dict[Any, int]:
    """Each value's category code, or `MISSING`. Unseen values are left out."""
    levels = list(dict.fromkeys(values))
    codes = feature.convert(FactorColumn(np.arange(len(levels)), levels))[0].tolist()
    return {v: n for v, n in zip(levels, codes, strict=True) if n < len(feature.categories)}


def exact_texts(feature: CategoryFeature) -> dict[str, int]:
    """The categories' exact texts. Floats are left out, because engines round their text."""
    return find_codes(feature, (str(c) for c in feature.category_codes if not isinstance(c, float)))


def loose_texts(feature: CategoryFeature) -> dict[str, int]:
    """Other common spellings of the categories, stripped and in lower case."""
    texts = ["NaN", "NaT"]
    for category in *sorted(MISSING_WORDS), *feature.category_codes:
        if not isinstance(category, float):
            for text in str(category).strip(), *_datetime_texts(match_key(category)):
                texts += text, text.lower(), text.upper(), text.capitalize(), text.title()
    # Trailing spaces force a loose match, even for a text that equals some category exactly.
    n_spaces = (len(text) - len(text.rstrip()) for text in map(str, feature.category_codes))
    padding = " " * (1 + max(n_spaces, default=0))
    found = find_codes(feature, (text + padding for text in texts))
    # Some engines lowercase only ASCII letters, so every possible result is listed.
    return {
        lowered.removesuffix(padding): code
        for text, code in found.items()
        for lowered in (text.casefold(), text.lower(), _lower_ascii(text))
    }


def case_folds(feature: CategoryFeature) -> dict[str, str]:
    """The case-folded form of each non-ASCII character that can occur in a category's spelling."""
    text = " ".join(map(str, feature.category_codes))
    folded = text.casefold()
    chars = {*text, *folded, *text.lower()}
    chars |= {char for char in "ßς" if char.casefold() in folded}
    chars |= {char.upper() for char in chars}
    candidates = (char for char in sorted(chars) if len(char) == 1 and not char.isascii())
    return {char: char.casefold() for char in candidates if char.casefold() != char}


def numeric_codes(feature: CategoryFeature) -> dict[float, int]:
    """The doubles that match a category, and that no other integer rounds to."""
    booleans = {float(c): code for c, code in feature.category_codes.items() if type(c) is bool}
    return feature.numeric_codes(as_text=False) | booleans


def _datetime_texts(key: object) -> list[str]:
    """The ways in which databases and data frames write a date or datetime."""
    if not isinstance(key, tuple):
        return []
    seconds, nanoseconds = divmod(key[0], 10**9)
    day, clock = str(np.datetime64(seconds, "s")).split("T")
    digits = f".{nanoseconds:09}"
    fractions = [digits.rstrip("0").rstrip("."), digits[:4], digits[:7], digits]
    zones = [""] if key[1] == "datetime" else ["Z", "+00", "+00:00"]
    return [day] + [f"{day}{sep}{clock}{f}{z}" for sep in " T" for f in fractions for z in zones]


def _lower_ascii(text: str) -> str:
    return text.encode(errors="replace").lower().decode()
