"""What a card calls each bin. Files of stated bins and of reason codes use the same names."""

from gainwise._base.text import number
from gainwise._data.spellings import category_key
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins

BASE = "(base)"
MISSING = "missing"
OTHER = "(other)"


def bin_name(bins: Bins, code: int, digits: int = 12) -> str:
    if code < FIRST_BIN:
        return MISSING if code == MISSING_BIN else OTHER
    if bins.kind != "number" or code in bins.special_bins:
        name = bins.describe(code)
        return f'"{name}"' if category_key(name) in (MISSING, OTHER) else name
    if bins.flag:
        return str(code - FIRST_BIN) if bins.edges else "0 or 1"
    ends = zip(("from", "under"), bin_ends(bins, code), strict=True)
    return " to ".join(f"{word} {number(end, digits)}" for word, end in ends if end is not None) or "any number"


def bin_ends(bins: Bins, code: int) -> tuple[float | None, float | None]:
    """A number is in the bin from the first up to, but without, the second. Both ends of a special code are itself."""
    if code in bins.special_bins:
        return bins.specials[code - bins.size], bins.specials[code - bins.size]
    if code < FIRST_BIN or bins.kind != "number":
        return None, None
    ends = (None, *bins.edges, None)
    return ends[code - FIRST_BIN], ends[code - FIRST_BIN + 1]
