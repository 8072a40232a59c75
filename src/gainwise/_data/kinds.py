"""What a column of text holds, from counts that add up over chunks."""

import re
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import polars as pl

from gainwise._data.dates import TIME_START, iso_times, time_readings
from gainwise._data.numerals import BOUND, GLANCE, NUMBER_START, cell_readings, number_readings, plain_numbers
from gainwise._data.spellings import ANY_MISSING, BLANKS, NUMBER_WORDS, category_key

Kind: TypeAlias = Literal["number", "boolean", "text", "time"]

_MANY = 11  # distinct values are remembered up to this many
_COUNTS = ("numbers", "booleans", "times", "words", "codes", "bounds")
_SAMPLES = ("some_numbers", "some_words")
_STRAY_SHARE = 0.05
_LONGEST_NUMBER = 15  # digits: a longer integer is an identifier, and a float would round it
# Matches at least every number, date and truth value. Whatever else is not missing is a word.
_NOT_A_WORD = rf"(?i)^(?:{NUMBER_START}|\s*{TIME_START}|\s*(?:true|false|[-+]?inf(?:inity)?)\s*$)"
_MISSING_KEYS = "|".join(re.escape(key) for key in sorted(ANY_MISSING))
_MISSING = f"(?i)^[{BLANKS}]*(?:{_MISSING_KEYS})[{BLANKS}]*$"


@dataclass(frozen=True)
class Census:
    """Counts of a column's values by what they look like. Missing ones are not counted."""

    numbers: int = 0
    booleans: int = 0
    times: int = 0
    words: int = 0
    codes: int = 0  # those of the numbers that would not survive as numbers, such as 00123
    bounds: int = 0  # censored numbers such as >4, which are not among the numbers
    whole: bool = True  # every number is in digits alone
    marks: frozenset[str] = frozenset(".,")  # the decimal marks under which every number can be read
    widths: frozenset[int] = frozenset()
    some_numbers: frozenset[object] = frozenset()
    some_words: frozenset[object] = frozenset()

    def __add__(self, other: "Census") -> "Census":
        sums: dict[str, Any] = {name: getattr(self, name) + getattr(other, name) for name in _COUNTS}
        sums |= {name: frozenset(list(getattr(self, name) | getattr(other, name))[:_MANY]) for name in _SAMPLES}
        sums |= {"whole": self.whole and other.whole, "marks": self.marks & other.marks}
        return Census(**sums, widths=self.widths | other.widths)

    @property
    def others(self) -> int:
        return self.booleans + self.times + self.words

    @property
    def kind(self) -> Kind:
        filled = self.numbers + self.others
        if self.booleans and self.booleans == self.others + self.bounds and self.some_numbers <= {0, 1}:
            return "boolean"
        if 2 * self.times > filled:
            return "time"
        same_width = len(self.widths) == 1 and min(self.widths) > 2
        if not self.numbers or (self.whole and self.codes and (same_width or self.codes > 0.01 * filled)):
            return "text"
        # A few words among numbers are mistakes, to be reported. They must not turn a measurement into categories.
        stray = self.others <= _STRAY_SHARE * filled or (self.others == 1 and self.numbers >= 3)
        placeholders = len(self.some_numbers) >= _MANY and len(self.some_words) <= 3 and self.numbers >= self.others
        return "number" if stray or placeholders else "text"


def kind_of_type(dtype: pl.DataType) -> Kind | None:
    """None for text, which has to be looked at."""
    if dtype == pl.String:
        return None
    if dtype.is_numeric():
        return "number"
    return "boolean" if dtype == pl.Boolean else "time" if dtype.is_temporal() else "text"


def is_word(text: str | None) -> bool:
    """Whether a value is surely no number, date, truth value or spelling of missing."""
    return text is not None and not re.match(_NOT_A_WORD, text) and category_key(text) not in ANY_MISSING


def opens_with_words(text: pl.Series) -> bool:
    first = text.head(GLANCE).to_list()
    return 2 * sum(map(is_word, first)) > len(first)


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.contains(_MISSING).fill_null(True)


def take_census(text: pl.Series, plain: pl.Series | None = None) -> Census:
    """`plain` is `plain_numbers(text)`, if that is at hand."""
    if plain is None and opens_with_words(text):
        return _of_others(text.drop_nulls())
    plain = plain_numbers(text) if plain is None else plain
    plain = plain.fill_nan(None) if plain.dtype.is_float() and plain.is_nan().any() else plain
    if plain.null_count() == text.null_count():
        return _of_plain(text.drop_nulls(), plain.drop_nulls())
    read = plain.is_not_null()
    return _of_plain(text.filter(read), plain.drop_nulls()) + _of_others(text.filter(~read).drop_nulls())


def _of_plain(text: pl.Series, values: pl.Series) -> Census:
    if text.is_empty():
        return Census()
    marks = frozenset(".,")
    if values.dtype.is_float() and not all(part.str.contains(r"^[-+]?[0-9]+$").all() for part in (text[:GLANCE], text)):
        if not all(number_readings(part)[","].is_not_null().all() for part in (text[:GLANCE], text)):
            marks = frozenset(".")
        return Census(len(text), whole=False, marks=marks, some_numbers=_some(values))
    sizes = text.str.len_bytes()
    widths = frozenset(int(str(size)) for size in (sizes.min(), sizes.max()))
    codes = text.str.starts_with("0") & (sizes > 1)
    if max(widths) > 8:
        codes = codes | (sizes > _LONGEST_NUMBER) | (text.str.starts_with("+") & (sizes > 8))
    return Census(len(text), codes=int(codes.sum()), widths=widths, some_numbers=_some(values))


def _of_others(text: pl.Series) -> Census:
    if text.is_empty():
        return Census()
    if iso_times(text) is not None:
        return Census(times=len(text))
    repeats = 2 * text.head(GLANCE).n_unique() < GLANCE
    spellings = text.unique() if repeats else text
    doubtful = spellings.str.contains(f"{_NOT_A_WORD}|{_MISSING}")
    census = Census(words=len(text), some_words=_some(spellings.filter(~doubtful)))
    if not doubtful.any():
        return census
    rest = text.filter(text.is_in(spellings.filter(doubtful).implode()) if repeats else doubtful)
    return census + Census(words=-len(rest)) + _of_doubtful(rest.filter(~is_missing(rest)).str.strip_chars(BLANKS))


def _of_doubtful(text: pl.Series) -> Census:
    plain = text.cast(pl.Float64, strict=False)
    census = _of_plain(text.filter(plain.is_not_null()), plain.drop_nulls())
    text = text.filter(plain.is_null())
    if text.is_empty():
        return census
    spellings, counts = text.alias("text").value_counts()
    readings = cell_readings(spellings)
    values = readings["."].fill_null(readings[","])
    truth = spellings.str.to_lowercase().is_in(list(NUMBER_WORDS))
    read = values.is_not_null()
    bound = read & spellings.str.contains(BOUND)
    number = read & ~truth & ~bound
    rest = spellings.filter(~read)
    time = time_readings(rest).select(pl.any_horizontal(pl.all().is_not_null())).to_series() if len(rest) else read[:0]
    numbers, booleans, bounds = (int(counts.filter(rows).sum()) for rows in (number, truth, bound))
    times, words = (int(counts.filter(~read).filter(rows).sum()) for rows in (time, ~time))
    marks = frozenset(mark for mark in ".," if not readings[mark].filter(read).has_nulls())
    some = {"some_numbers": _some(values.filter(number)), "some_words": _some(rest.filter(~time))}
    return census + Census(numbers, booleans, times, words, 0, bounds, not numbers + bounds, marks, frozenset(), **some)


def _some(values: pl.Series) -> frozenset[object]:
    first = set(values.head(GLANCE).to_list())
    return frozenset(first if len(first) >= _MANY or len(values) <= GLANCE else values.unique().head(_MANY).to_list())
