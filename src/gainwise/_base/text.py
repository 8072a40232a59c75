"""Numbers and names as every message and table writes them."""

import math
import re
import unicodedata
from typing import Any

# Control characters, and the marks that reorder text on the screen.
_COMMANDS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def harmless(text: object) -> str:
    """Text with its control characters spelled out, so that a terminal shows them instead of obeying them."""
    return _COMMANDS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, with no exponent in the everyday range."""
    if value is None or math.isnan(value):
        return "undefined"
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    # Zeros at the end are kept only where they are rounded digits: 0.5 is not shown as 0.500.
    return (
        text.rstrip("0").rstrip(".") if decimals and abs(round(value, decimals) - value) < 1e-12 * abs(value) else text
    )


def percent(share: float | None) -> str:
    if share is None or math.isnan(share):
        return "undefined"
    if 0 < share < 1e-5 or 0.9995 <= share < 1 - 1e-12:
        return "<0.001%" if share < 0.5 else ">99.9%"
    return f"{share * 100:.2g}%" if 0 < share < 0.01 else f"{share * 100:.1f}%".replace(".0%", "%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def of_interest(shares: Any) -> int:
    """Of two classes, people speak of the rarer one; of two equally common, the second."""
    return 0 if shares[0] < shares[1] else 1


def name_key(name: str) -> str:
    """Spacing, letter case and the way accents are stored make no difference to a column's name."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def file_name(path: str) -> str:
    """Without its folders, which often name a person, for text that is saved or handed round."""
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] or path
