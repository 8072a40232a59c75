"""Reading columns as `Cases` and `Bins` do, whatever type the database stores them in."""

import re
import sys
from collections.abc import Iterable
from functools import cache, partial

import numpy as np

from gainwise._data.spellings import (
    ANY_MISSING,
    BLANKS,
    BOUND_STEP,
    BOUNDS,
    DOTTED_I,
    NUMBER_WORDS,
    PLAIN_NUMBER,
    TRUTH_VALUES,
    category_key,
    folded,
)
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins

_MOST_SPELLINGS = 10_000
_KEY = "gw_key"
# What may stand around a number's digits, each form after its side counted from 0; and the characters that they use.
_FORMS = "".join(f"{side + 1}|{form}|" for form, side in BOUNDS.items())
_AROUND = ["".join(sorted({" ", *"".join(form.split("#")[end] for form in BOUNDS)})) for end in (0, 1)]


def needed_number(steps: Steps, name: str) -> str:
    """A number without which there is no action."""
    dialect = steps.dialect
    value = _number(steps, _column(steps, name))
    finite = steps.let("amount", case([(dialect.is_finite(value), value)]))
    steps.require(f"{finite} IS NOT NULL")
    return finite


def any_number(steps: Steps, name: str) -> str:
    """NULL where it is missing, and infinite where it is no number."""
    return _number(steps, _column(steps, name))


def optional_number(steps: Steps, name: str) -> str:
    """NULL where it is missing. Text that is no number leaves the case without an action."""
    dialect = steps.dialect
    value = _number(steps, _column(steps, name))
    finite = steps.let("amount", case([(dialect.is_finite(value), value)]))
    steps.require(f"({finite} IS NOT NULL OR {value} IS NULL)")
    return finite


def bin_of(steps: Steps, bins: Bins) -> str:
    if bins.kind == "text":
        return steps.let("bin", _text_bin(steps, bins))
    dialect = steps.dialect
    column = _column(steps, bins.name)
    if bins.kind == "boolean":
        key = steps.let("key", dialect.plain_key(column))
        false, true = bins.of_numbers(np.array([0.0, 1.0])).tolist()
        known = [
            (_is_one_of(steps, key, (text for text, value in TRUTH_VALUES.items() if value == truth)), str(code))
            for truth, code in ((0, false), (1, true))
        ]
        is_missing = _is_one_of(steps, key, ANY_MISSING)
    else:
        value = _number(steps, column)
        place = f"{FIRST_BIN} + {dialect.edges_below(value, bins.edges)}" if bins.edges else str(FIRST_BIN)
        if bins.flag:
            place = case([(f"{value} = 0 OR {value} = 1", place)], str(UNSEEN_BIN))
        specials = zip(bins.specials, bins.special_bins, strict=True)
        known = [
            *((f"{value} = {dialect.number(x)}", str(code)) for x, code in specials),
            (dialect.is_finite(value), place),
        ]
        is_missing = f"{value} IS NULL"
    code = steps.let("bin", case([*known, (is_missing, str(MISSING_BIN))]))
    steps.require(f"{code} IS NOT NULL")
    return code


def _column(steps: Steps, name: str) -> str:
    """With NULL for the values that --missing names."""
    dialect = steps.dialect
    column = steps.column(name)
    words = steps.reading.missing
    if not words:
        return column
    # Some engines' lower() leaves letters outside ASCII as they are.
    keys = {*map(category_key, words), *(word.strip().encode().lower().decode() for word in words)}
    tests = [_is_one_of(steps, key := dialect.plain_key(column), keys)]
    if numbers := [dialect.number(float(word)) for word in sorted(keys) if re.match(PLAIN_NUMBER, word)]:
        tests.append(f"{dialect.parsed_number(steps.let('key', key))} IN ({', '.join(numbers)})")
    return steps.let("given", case([(" OR ".join(tests), "NULL")], column))


def _number(steps: Steps, column: str) -> str:
    """`cell_readings`, with NULL where missing.

    It is infinite for what is no number, and for thousands marks, currencies, percentages and brackets.
    """
    dialect = steps.dialect
    stored = steps.dialect.is_stored_number(column)
    text = f"CAST({column} AS {dialect.text_type})"
    written = steps.read_with(partial(_written_number, steps), text, f"NOT {stored}")
    return steps.let("number", dialect.stored_number(column, written))


def _written_number(steps: Steps, text: str) -> str:
    """Most text is a plain number as it stands, and only the rest is trimmed and looked into."""
    dialect = steps.dialect
    words = [(f"{_KEY} = {dialect.text(word)}", f"{value:g}") for word, value in NUMBER_WORDS.items()]
    number = f"coalesce({_parsed(steps, _KEY)}, {_censored(steps, _KEY)}, {dialect.infinity})"
    value = case([*words, (_is_one_of(steps, _KEY, ANY_MISSING), "NULL")], number)
    return f"coalesce({_parsed(steps, text)}, {dialect.named(dialect.plain_key(text), _KEY, value)})"


def _censored(steps: Steps, key: str) -> str:
    dialect = steps.dialect
    digits = dialect.stripped(key, *_AROUND)
    forms = dialect.text(_FORMS)
    form = f"'|' || replace(replace({key}, {digits}, '#'), ' ', '') || '|'"
    side = f"(CAST(substr({forms}, nullif({dialect.search_function}({forms}, {form}), 0) - 1, 1) AS INT) - 1)"
    bound = _parsed(steps, digits)
    return f"{bound} + {side} * {dialect.number(BOUND_STEP)} * coalesce(nullif(abs({bound}), 0), 1)"


def _parsed(steps: Steps, text: str) -> str:
    comma = steps.reading.decimal == ","
    return steps.dialect.parsed_number(f"replace(replace({text}, '.', '#'), ',', '.')" if comma else text)


def _is_one_of(steps: Steps, key: str, texts: Iterable[str]) -> str:
    return f"{key} IN ({', '.join(map(steps.dialect.text, sorted(texts)))})"


def _text_bin(steps: Steps, bins: Bins) -> str:
    """Engines' own lower() differ from Python's and from each other, so the letters that matter are listed."""
    dialect = steps.dialect
    column = _column(steps, bins.name)
    used = set("".join(bins.bin_by_key))
    has_codes = any(key.removeprefix("-").removesuffix(".0").isdigit() for key in bins.bin_by_key)
    found = _bin_as_spelled(steps, bins, column) if dialect.tries_spelling or bins.twins else None
    text = steps.let("text", _unless(found, dialect.spelled(column))) if has_codes else dialect.trimmed(column)
    letters = {sign: small for sign, small in _folded_letters().items() if used.issuperset(small) or small == " "}
    text = steps.let("text", _unless(found, dialect.translated(text, letters, steps.let)))
    # An invisible character may have hidden a blank from the first trimming.
    text = dialect.stripped(text, BLANKS, BLANKS)
    # Each space becomes a pair of control characters, and where two pairs meet, both halves go.
    changes = [(" ", "\x01\x02"), ("\x02\x01", ""), ("\x01\x02", " ")] if " " in used else []
    for old, new in [*changes, *([(DOTTED_I, "i")] if "i" in used else [])]:
        text = f"replace({text}, {dialect.text(old)}, {dialect.text(new)})"
    key = steps.let("key", _unless(found, text))
    positions = dict(sorted(bins.bin_by_key.items()))
    return f"coalesce({', '.join(filter(None, [found, dialect.position(key, positions)]))}, {UNSEEN_BIN})"


def _bin_as_spelled(steps: Steps, bins: Bins, column: str) -> str:
    """For a cell that is empty or spelled as in training, and NULL for any other."""
    spellings = ["", *bins.categories[:_MOST_SPELLINGS]]
    positions = dict(zip(spellings, bins.of_spellings([*spellings]).tolist(), strict=True))
    text = steps.let("cell", f"coalesce(CAST({column} AS {steps.dialect.text_type}), '')")
    return steps.let("found", steps.dialect.position(text, positions))


def _unless(found: str | None, expression: str) -> str:
    return case([(f"{found} IS NULL", expression)]) if found else expression


@cache
def _folded_letters() -> dict[str, str]:
    return {sign: small for sign in map(chr, range(sys.maxunicode + 1)) if (small := folded(sign)) != sign}
