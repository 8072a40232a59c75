"""From the table and options that `solve` was given to its problem. The table is read once, as it may be a pipe."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from gainwise._base.errors import InputError, listed
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._core.limits import AtMost, read_limits
from gainwise._core.priors import Prior, exact_prior
from gainwise._data.cells import Rectangle, read_cells
from gainwise._data.evidence import evidence_classes, evidence_in
from gainwise._data.grids import read_grid, read_probability_table
from gainwise._data.layout import TOTAL
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.table import Tabular
from gainwise._stated.detection import detection_gains
from gainwise._stated.evidence import Evidence, classes_in, read_evidence
from gainwise._stated.problem import Given, Problem, absent_classes, read_table
from gainwise._stated.stated_policy import without_cases


def read_problem(
    source: Tabular,
    table: GainTable | None,
    given: Given,
    reading: ReadOptions | None,
    *,
    prior: Prior | None,
    at_most: AtMost | None,
    minimax: bool,
    stated: Mapping[str, Any],
) -> tuple[Problem, Limits]:
    name = name_of(source)
    detects = None
    if table is None and (minimax or not at_most or any(stated.values())):
        raise InputError(
            f"--given {given} needs gains: what each action is worth in each true class. Give --gains FILE or "
            "--losses FILE. For the most sensitive rule, limit the false alarms instead: --at-most well:ill=5%."
        )
    if given == "evidence" and not is_nested(source):
        source = read_cells(source, reading or NO_OPTIONS)
    if table is None:
        if is_nested(source):
            sides = [classes_in(source) if given == "evidence" else list(source)]
        elif isinstance(source, Rectangle):
            sides = [evidence_classes(source)]
        else:
            grid = read_grid(source, reading or NO_OPTIONS)
            sides = [[label for label in side if not TOTAL.fullmatch(label)] for side in (grid.rows, grid.columns)]
            by_column = {column: list(cells.values()) for column, cells in grid.transposed().values.items()}
            source = {grid.corner or "true class": grid.rows, **by_column}
            reading = ReadOptions(decimal=".")
        table, detects = detection_gains(sides, at_most or {}, name)
    limits = without_cases(
        table, read_limits(table, at_most=at_most, minimax=minimax, has_prior=prior is not None, **stated)
    )
    evidence, shares = _stated(source, table, given, reading, name)
    if prior is not None:
        shares = exact_prior(prior, table.class_index)
        if empty := [table.classes[c] for c in absent_classes(evidence) if shares[c]]:
            raise InputError(f"--prior gives a share to {listed(empty)}, whose row in {name} is all zero. Fill it in.")
    elif shares is None and not minimax and not detects:
        kind = "Evidence" if given == "evidence" else "A likelihood"
        raise InputError(f"{kind} needs the class shares. Add --prior {table.classes[0]}=..., or --minimax.")
    return Problem.of(table, evidence, shares, detects), limits


def name_of(source: Tabular) -> str:
    return str(source) if isinstance(source, str) or hasattr(source, "__fspath__") else "the table"


def is_nested(source: Tabular) -> bool:
    return isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values())


def _stated(
    source: Any, table: GainTable, given: Given, reading: ReadOptions | None, name: str
) -> tuple[Evidence, list[Fraction] | None]:
    """What was stated, and the class shares if it holds them."""
    if given == "evidence":
        cells = source if is_nested(source) else evidence_in(source, table.class_index, (reading or NO_OPTIONS).decimal)
        return read_evidence(cells, table.class_index, name), None
    cells = source if is_nested(source) else read_probability_table(source, table, reading)
    evidence, shares = read_table(cells, table, given, name)
    return evidence, None if given == "likelihood" else shares
