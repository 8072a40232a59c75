"""The tests file: a row for each test, with its price, any set-up that it shares, and the columns that it measures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.text import name_key
from gainwise._core.formula import parse_formula
from gainwise._core.price_list import MOST_MEASURED, MOST_REPEATS, PricedTest, PriceList
from gainwise._core.rational import written
from gainwise._data.cells import Rectangle, read_beside
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.table import Tabular, is_file

_HEADINGS = ("test", "price", "setup", "setup_price", "columns", "repeats")
_LARGEST_PRICE = 10**100


def read_price_list(source: Tabular | PriceList, reading: ReadOptions | None = None) -> PriceList:
    if isinstance(source, PriceList):
        return source
    if isinstance(source, Mapping) and not any(
        isinstance(x, Sequence) and not isinstance(x, str) for x in source.values()
    ):
        source = _as_columns(source)
    cells = read_beside(source, reading or NO_OPTIONS)
    cells = cells if is_file(source) else replace(cells, name="the tests")
    at = _headings(cells)
    numeric = [at[name] for name in ("price", "setup_price", "repeats") if name in at]
    tests: list[PricedTest] = []
    for row, plain in enumerate(cells.values(numeric, (reading or NO_OPTIONS).decimal)):
        texts = {name: cells.rows[row][column] for name, column in at.items()}
        texts |= {name: plain[numeric.index(column)] for name, column in at.items() if column in numeric}
        tests.append(_test(texts, {name: cells.place(row, column) for name, column in at.items()}))
    places = [f"{cells.name}, row {number}" for number in cells.row_numbers]
    _check_distinct(tests, places)
    prices = PriceList(tuple(_with_setup_prices(tests, places)), cells.name)
    if len(prices.columns) > MOST_MEASURED:
        raise InputError(
            f"{cells.name} measures {len(prices.columns):,} columns, and a plan can have {MOST_MEASURED}. "
            "Leave out the least useful, or combine a test's columns into one score."
        )
    return prices


def _as_columns(prices: Mapping[Any, Any]) -> Tabular:
    """{test: price} is short for a table of two columns; columns that are arrays stay as they are."""
    if any(hasattr(value, "__len__") and not isinstance(value, str) for value in prices.values()):
        return prices
    return {"test": [*map(str, prices)], "price": [*map(str, prices.values())]}


def _headings(cells: Rectangle) -> dict[str, int]:
    known = {name.replace("_", "").removesuffix("s"): name for name in _HEADINGS}
    found: dict[str, int] = {}
    others = []
    for at, text in enumerate(cells.header):
        if not text:
            row = next(r for r, row in enumerate(cells.rows) if row[at])
            raise InputError(
                f"{cells.name}, row {cells.row_numbers[row]}: {quoted(cells.rows[row][at])} is in a column with no "
                'name. Put quotes around a value that holds the separator, as in "angina,slope".'
            )
        name = known.get(re.sub(r"[-_\s]", "", name_key(text)).removesuffix("s"))
        if name is None:
            others.append(text)
        elif found.setdefault(name, at) != at:
            raise InputError(f"{cells.name} has the column {quoted(name)} twice. Keep one.")
    for name in _HEADINGS[:2]:
        if name not in found:
            raise InputError(
                f"{cells.name} has no column {quoted(name)}. Its columns are {listed(cells.header)}. "
                "A tests file has the columns test and price, and may have setup, setup_price and columns."
            )
    for text in others:
        # Leaving out a misspelt heading would change the prices.
        if close := suggestion(text, [name for name in _HEADINGS if name not in found]):
            raise InputError(f"{cells.name}: {quoted(text)} is not a column of a tests file.{close} Rename it.")
        note(f"{cells.name}: left out the column {quoted(text)}.")
    return found


def _test(texts: dict[str, str], places: dict[str, str]) -> PricedTest:
    if not (name := texts["test"]):
        raise InputError(f"{places['test']}: the test has no name. Name it, or remove the row.")
    if not texts["price"]:
        raise InputError(f"{places['price']}: {quoted(name)} has no price. Write 0 if it is free.")
    setup = texts.get("setup") or None
    repeats = Fraction(1)
    # Until the rows are compared, -1 stands for a set-up price that was left empty.
    setup_price = _amount(texts["setup_price"], places["setup_price"]) if texts.get("setup_price") else Fraction(-1)
    if setup is None and setup_price > 0:
        raise InputError(
            f"{places['setup_price']}: {quoted(name)} has a set-up price but no set-up. "
            "Name the set-up in the column setup, or add the amount to the price."
        )
    if texts.get("repeats"):
        repeats = _amount(texts["repeats"], places["repeats"])
        if repeats.denominator != 1 or not 1 <= repeats <= MOST_REPEATS:
            raise InputError(
                f"{places['repeats']}: {written(repeats)} is not a whole number from 1 to {MOST_REPEATS}. "
                "Write how often the test can be done in all: 1 for once."
            )
    columns = tuple(filter(None, map(str.strip, re.split("[,;]", texts.get("columns", ""))))) or (name,)
    return PricedTest(name, _amount(texts["price"], places["price"]), columns, setup, setup_price, int(repeats))


def _amount(text: str, place: str) -> Fraction:
    try:
        value = parse_formula(text, place)
    except InputError:
        value = text
    if not isinstance(value, Fraction) or value > _LARGEST_PRICE:
        raise InputError(f"{place}: {quoted(text)} is not a number that can be used. Write it like 12.50.")
    if value < 0:
        raise InputError(f"{place}: {written(value)} is negative. Write what is paid, as 0 or more, also beside gains.")
    return value


def _check_distinct(tests: list[PricedTest], places: list[str]) -> None:
    names: set[str] = set()
    owners: dict[str, str] = {}
    for test, place in zip(tests, places, strict=True):
        if name_key(test.name) in names:
            raise InputError(f"{place}: the test {quoted(test.name)} stands twice. Keep one row.")
        names.add(name_key(test.name))
        for column in test.columns:
            if name_key(column) in owners:
                raise InputError(
                    f"{place}: {quoted(test.name)} measures the column {quoted(column)}, which "
                    f"{quoted(owners[name_key(column)])} measures already. Give each column to one test."
                )
            owners[name_key(column)] = test.name


def _with_setup_prices(tests: list[PricedTest], places: list[str]) -> list[PricedTest]:
    """A set-up's price need stand in only one of its rows."""
    priced: dict[str, PricedTest] = {}
    for test, place in zip(tests, places, strict=True):
        if test.setup is not None and test.setup_price >= 0:
            first = priced.setdefault(name_key(test.setup), test)
            if first.setup_price != test.setup_price:
                raise InputError(
                    f"{place}: the set-up {quoted(test.setup)} costs {written(test.setup_price)} here, and "
                    f"{written(first.setup_price)} for {quoted(first.name)}. Give it one price."
                )
    result = []
    for test, place in zip(tests, places, strict=True):
        if test.setup is None:
            result.append(replace(test, setup_price=Fraction(0)))
        elif stated := priced.get(name_key(test.setup)):
            result.append(replace(test, setup=stated.setup, setup_price=stated.setup_price))
        else:
            raise InputError(f"{place}: the set-up {quoted(test.setup)} has no price. Give one in setup_price.")
    return result


def with_columns_of(prices: PriceList, available: Sequence[str], what: str, where: str) -> PriceList:
    """The list, with its columns spelt as they are among those available."""
    spelt = {name_key(name): name for name in available} | {name: name for name in available}
    tests = []
    for test in prices.tests:
        found = [spelt.get(name, spelt.get(name_key(name))) for name in test.columns]
        if None in found:
            name = test.columns[found.index(None)]
            raise InputError(
                f"{prices.source}, test {quoted(test.name)}: {where} has no {what} {quoted(name)}."
                f"{suggestion(name, available)} It has {listed(available)}. "
                "Correct the name, or say what the test measures under the heading columns.",
                column=name,
            )
        tests.append(replace(test, columns=tuple(map(str, found))))
    return replace(prices, tests=tuple(tests))
