"""Which spellings count as one value. Saved rules and exported SQL depend on these."""

import re
import unicodedata
from collections.abc import Collection

# What is trimmed from both ends of a category.
BLANKS = " \t\r\n\u00a0"

# Zero-width and direction marks, and the soft hyphen.
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_FOLDED = str.maketrans({"\u00a0": " ", "\u0131": "i", "\u00df": "ss", "\u03c2": "\u03c3", **dict.fromkeys(_INVISIBLE)})
DOTTED_I = "i\u0307"  # what `lower` makes of the Turkish capital I with a dot

# These sets hold keys, as `category_key` makes them.
MISSING = frozenset({"", "n/a", "#n/a", "#na", "<na>", "nan", "null", "\\n", "?"})
# Missing among numbers, but real categories too: NA is Namibia, and "none" is an answer.
# A text column keeps them as categories; a rule that never saw them reads them as missing.
MISSING_UNLESS_KNOWN = frozenset({"na", "none", "-", "--", ".", "missing", "nat", "\N{EN DASH}", "\N{EM DASH}"})
ANY_MISSING = MISSING | MISSING_UNLESS_KNOWN
TRUTH_VALUES = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), 0.0),
}

# How a cell becomes a number in every engine. Files and the service add marks and currencies: see numerals.py.
PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$"
NUMBER_WORDS = {"true": 1.0, "false": 0.0}
# Censored numbers, without their spaces, and the side of the bound # on which each is read.
BOUNDS = {
    **dict.fromkeys((">#", "#+", "#plus", "over#", "above#", "morethan#", "greaterthan#"), 1),
    **dict.fromkeys(("<#", "under#", "below#", "lessthan#", "fewerthan#"), -1),
    **dict.fromkeys((">=#", "≥#", "atleast#", "#ormore", "#orover", "#orabove", "#orolder", "#andover", "#andup"), 0),
    **dict.fromkeys(("<=#", "≤#", "atmost#", "upto#", "#orless", "#orfewer", "#orunder", "#andunder", "#andabove"), 0),
}
BOUND_STEP = 0.001  # of the bound's size: enough to show in a bin's edge, and too little to matter in an amount


def folded(text: str) -> str:
    """In small letters, such that a word and its capitals agree in Turkish, German and Greek too."""
    return text.lower() if text.isascii() else text.lower().translate(_FOLDED).replace(DOTTED_I, "i")


def category_key(text: str) -> str:
    """Letter case, invisible characters, outer spaces, and the kind or number of inner spaces make no difference."""
    key = folded(text).strip(BLANKS)
    return re.sub("  +", " ", key) if "  " in key else key


def aliases(keys: Collection[str]) -> dict[str, str]:
    """Other spellings of known keys: from a numeric or boolean column, or with accents stored another way.

    >>> aliases(["007", "a"])
    {'7': '007', '7.0': '007'}
    """
    meanings: dict[str, list[str]] = {}
    for key in keys:
        if whole := re.fullmatch(r"0*([0-9]{1,15})(?:\.0+)?", {"true": "1", "false": "0"}.get(key, key)):
            meanings.setdefault(whole[1], []).append(key)
    sure = {number: meant[0] for number, meant in meanings.items() if len(meant) == 1}
    found = {alias: key for number, key in sure.items() for alias in (number, f"{number}.0")}
    truths = {TRUTH_VALUES.get(key): key for key in keys if key not in ANY_MISSING}
    if None not in truths and len(truths) == len(set(keys) - ANY_MISSING):
        found |= {word: truths[value] for word, value in TRUTH_VALUES.items() if value in truths}
    found |= {unicodedata.normalize(form, key): key for key in keys for form in ("NFC", "NFD")}
    # Older rules learned '-1' without its first apostrophe, which was taken for the CSV escape.
    found |= {f"'{key}": key for key in keys if re.fullmatch(r"[-=+@][^']*'", key)}
    return {alias: key for alias, key in found.items() if alias not in keys}


def is_no_result(text: str) -> bool:
    """Whether a word says that a result or an outcome has yet to come."""
    return category_key(text) in (
        "pending",
        "awaiting",
        "awaited",
        "ordered",
        "in progress",
        "not done",
        "not tested",
        "tbd",
    )
