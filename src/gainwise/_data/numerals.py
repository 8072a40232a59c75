"""Numbers as people write them, read under each decimal mark."""

import re

import polars as pl

from gainwise._data.spellings import BLANKS, BOUND_STEP, BOUNDS, NUMBER_WORDS

CURRENCY = r"(?:(?:US|R|A|C|CA|AU|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₴₦₱฿]|USD|EUR|GBP|CHF|JPY|zł|Kč|kr\.?)"
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}"
_LOOKALIKES = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " "}
# 1.234 is left out: it may be a thousand and more.
_SURE_POINT = re.compile(r"-?(?:0?\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})|[0-9]{4,}\.[0-9]+)")
_BEFORE_BOUND, _AFTER_BOUND = (
    "|".join(" *".join(map(re.escape, part)) for part in sorted(parts - {""}, reverse=True))
    for parts in map(set, zip(*(form.split("#") for form in BOUNDS), strict=True))
)
BOUND = rf"(?i)^\s*(?:{_BEFORE_BOUND})\s*|\s*(?:{_AFTER_BOUND})\s*$"
_SIGNS = r"[\s(+\-\u2212\u2013]*"
NUMBER_START = rf"{_SIGNS}(?:{CURRENCY}{_SIGNS})?[.,]?[0-9]|\s*(?:{_BEFORE_BOUND})[^0-9]{{0,6}}[0-9]"
GLANCE = 64  # how many values are looked at to choose the quickest route, which never changes the result


def plain_numbers(text: pl.Series) -> pl.Series:
    """The values that are written as a program would write them: integers if all are, and null for the others."""
    if not any("." in value for value in text.head(GLANCE).to_list() if value):
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
    return text.cast(pl.Float64, strict=False)


def opens_with_point(text: pl.Series) -> bool:
    """Whether the first values already show that the decimal mark is a point."""
    first = [value for value in text.head(GLANCE).to_list() if value]
    return any(map(_SURE_POINT.fullmatch, first)) and all(value.count(".") < 2 and "," not in value for value in first)


def number_readings(text: pl.Series) -> pl.DataFrame:
    """A column per decimal mark, holding each value in plain digits, or null where it is no number under that mark.

    >>> number_readings(pl.Series(["($1,234.50)", "1,234", "2,5 %"])).rows()
    [('-1234.50', None), ('1234', '1.234'), (None, '2.5e-2')]
    """
    value = pl.col("text")
    tidy = value.str.replace_many(_LOOKALIKES).str.strip_chars(BLANKS)
    tidy = tidy.str.replace(rf"^([-+(]?) *{CURRENCY} *| *{CURRENCY}(\)?)$", "${1}${2}")
    sign = pl.when(value.str.contains(r"^[-(]|-$")).then(pl.lit("-")).otherwise(pl.lit(""))
    scale = pl.when(value.str.contains("%", literal=True)).then(pl.lit("e-2")).otherwise(pl.lit(""))
    readings = {}
    for mark, thousands in (".,", ",."):
        digits = value.str.strip_chars("()+-% ").str.replace_all(f"[{thousands}{_GROUPING}]", "")
        plain = sign + digits.str.replace(",", ".", literal=True) + scale
        readings[mark] = pl.when(value.str.contains(_pattern(mark, thousands))).then(plain)
    return text.to_frame("text").select(tidy).select(**readings)


def cell_readings(text: pl.Series) -> pl.DataFrame:
    """A case's cells as floats, under each decimal mark: numbers, censored numbers, true and false.

    >>> cell_readings(pl.Series(["$1,234.50", "> 1000", "2,5 or more", "TRUE"])).rows()
    [(1234.5, None), (1001.0, 1001.0), (None, 2.5), (1.0, 1.0)]
    """
    readings = number_readings(text.str.replace(BOUND, "")).cast(pl.Float64)
    key = pl.lit(text).str.to_lowercase().str.replace_all(r"\s", "")
    sign = key.str.extract(f"({BOUND})")
    form = pl.when(key.str.starts_with(sign)).then(sign + "#").otherwise("#" + sign)
    value = pl.all()
    side = form.replace_strict(BOUNDS, default=0, return_dtype=pl.Float64)
    moved = pl.when(side == 0).then(value).otherwise(value + side * BOUND_STEP * value.abs().replace(0, 1))
    return readings.select(moved.fill_null(key.replace_strict(NUMBER_WORDS, default=None)).name.keep())


def read_numbers(text: pl.Series, plain: pl.Series, mark: str) -> pl.Series:
    """Floats, with null for whatever is not a number under the mark. `plain` is `plain_numbers(text)`."""
    if mark == ",":
        pointless = text.set(text.str.contains(".", literal=True).fill_null(False), None)
        plain = pointless.str.replace(",", ".", literal=True)
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count():
        return values
    rest = (values.is_null() & text.is_not_null()).arg_true()
    spellings = text.gather(rest)
    distinct = spellings.unique()
    read = cell_readings(distinct)[mark]
    return values.clone().scatter(rest, spellings.replace_strict(distinct, read, return_dtype=pl.Float64))


def _pattern(mark: str, thousands: str) -> str:
    grouped = [rf"[1-9][0-9]{{0,2}}(?:[{sign}][0-9]{{3}})+" for sign in (thousands, _GROUPING)]
    lakhs = [r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if mark == "." else []
    whole = "|".join(["[0-9]+", *grouped, *lakhs])
    size = rf"(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+| ?%)?"
    return rf"^(?:[-+]? ?{size}|\( ?{size} ?\)|{size}-)$"
