"""A table of evidence: a row for each test and result, and a column for each class."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Any

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.text import name_key
from gainwise._core.formula import parse_formula
from gainwise._core.labels import LabelIndex
from gainwise._data.cells import Rectangle

_CALL = re.compile(r"=?\s*([^\W\d]+)\s*\((.*)\)")
_REMARKS = ("note", "remark", "comment", "description", "source", "reference", "unit")


def evidence_classes(cells: Rectangle) -> list[str]:
    return [cells.header[at] for at in _columns(cells, None)[2]]


def evidence_in(cells: Rectangle, classes: LabelIndex, decimal: str | None) -> dict[str, dict[str, Any]]:
    """{test: {result: {class: probability}}}, where a normal test is {class: "normal(mean, deviation)"}."""
    if any(name_key(name) == "sensitivity" and classes.get(name) is None for name in cells.header):
        raise InputError(
            f"{cells.name} has a column of sensitivities, and does not say which class they are for. Give it the "
            "columns test, result and one for each class, with P(result | class) in each. A sensitivity of 90% and a "
            'specificity of 70% are the rows "strip,positive,0.9,0.3" and "strip,negative,0.1,0.7", with the ill first.'
        )
    test_at, result_at, columns = _columns(cells, classes)
    classes.find_each_once([cells.header[at] for at in columns], f"{cells.name}, the header")
    tests: dict[str, dict[str, Any]] = {}
    name = ""
    spellings = dict[str, str]()
    continuous = set[str]()
    for at, (row, values) in enumerate(zip(cells.rows, _values(cells, columns, decimal), strict=True)):
        result = "" if result_at is None else row[result_at]
        place = f"{cells.name}, row {cells.row_numbers[at]}"
        # A spreadsheet's merged cell names a test only in its first row.
        if not row[test_at] and not (name and result):
            raise InputError(f"{place}: the test has no name. Name it in the column {quoted(cells.header[test_at])}.")
        name = spellings.setdefault(name_key(row[test_at]), row[test_at]) if row[test_at] else name
        normal = [isinstance(value, str) for value in values]
        if name in continuous or (name in tests and not result):
            raise InputError(
                f"{place}: the test {quoted(name)} has an earlier row. "
                "Give a continuous measurement just one, and name the result in every other."
            )
        if result and any(normal):
            raise InputError(
                f"{place}: {quoted(name)} is continuous, so it has no result {quoted(result)}. Clear that."
            )
        if not result and not all(normal):
            raise InputError(
                f"{place}: the test {quoted(name)} has no result here. Name the result that the probabilities "
                "belong to, or for a continuous measurement write normal(mean, standard deviation) in every class."
            )
        if result in tests.get(name, {}):
            raise InputError(f"{place}: the test {quoted(name)} has the result {quoted(result)} twice. Keep one row.")
        by_class = {cells.header[column]: value for column, value in zip(columns, values, strict=True)}
        tests.setdefault(name, {}).update({result: by_class} if result else by_class)
        continuous |= set() if result else {name}
    return tests


def _columns(cells: Rectangle, classes: LabelIndex | None) -> tuple[int, int | None, list[int]]:
    """Where the tests, the results and the classes are."""
    keys = [name_key(name).removesuffix("s") for name in cells.header]
    if "test" not in keys:
        raise InputError(
            f'{cells.name} has no column "test". Its columns are {listed(cells.header)}. '
            "Evidence has the columns test and result, then one for each class."
        )
    if "" in cells.header:
        row = next(at for at, row in enumerate(cells.rows) if row[cells.header.index("")])
        raise InputError(
            f"{cells.name}, row {cells.row_numbers[row]}: {quoted(cells.rows[row][cells.header.index('')])} is in a "
            "column with no name. Name every column, and put quotes around a value that holds the separator."
        )
    test_at = keys.index("test")
    result_at = keys.index("result") if "result" in keys else None
    others = [at for at in range(len(keys)) if at not in (test_at, result_at)]
    remarks = [at for at in others if keys[at] in _REMARKS and (not classes or classes.get(cells.header[at]) is None)]
    for at in remarks:
        note(f"{cells.name}: left out the column {quoted(cells.header[at])}.")
    return test_at, result_at, [at for at in others if at not in remarks]


def _values(cells: Rectangle, columns: list[int], decimal: str | None) -> list[list[Fraction | str]]:
    """Each cell as a probability, or as a normal distribution with its numbers written plainly."""
    parts = [[_parts(row[at], cells.place(r, at)) for at in columns] for r, row in enumerate(cells.rows)]
    # One table of all the numbers, a mean and a deviation on two rows, so that one decimal mark reads them all.
    rows = [[cell[side] for cell in row] for row in parts for side in (0, -1)]
    header = [cells.header[at] for at in columns]
    numbers = [n for n in cells.row_numbers for _ in range(2)]
    flat = replace(cells, header=header, rows=rows, row_numbers=numbers)
    plain = [
        [_number(text, flat.place(r, at)) for at, text in enumerate(row)]
        for r, row in enumerate(flat.values(range(len(columns)), decimal))
    ]
    return [
        [first if len(cell) == 1 else f"normal({first}, {last})" for cell, first, last in zip(*row_cells, strict=True)]
        for row_cells in zip(parts, plain[::2], plain[1::2], strict=True)
    ]


def _parts(text: str, place: str) -> list[str]:
    if not (call := _CALL.fullmatch(text)):
        return [text]
    if call[1].lower() == "normal":
        for separator in (";", r",\s", ","):
            if len(parts := [part.strip() for part in re.split(separator, call[2])]) == 2 and all(parts):
                return parts
    raise InputError(
        f"{place}: cannot read {quoted(text)}. Write normal(mean, standard deviation), such as normal(2, 1.5). "
        "The second number is not the variance."
    )


def _number(text: str, place: str) -> Fraction:
    if not text:
        raise InputError(f"{place}: the cell is empty. Write 0 if that result never occurs in that class.")
    try:
        value = parse_formula(text, place)
    except InputError:
        value = text
    if not isinstance(value, Fraction):
        raise InputError(f"{place}: {quoted(text)} is not a number. Write it like 0.25, 1/4, 25% or normal(2, 1).")
    return value
