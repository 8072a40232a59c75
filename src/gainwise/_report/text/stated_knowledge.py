"""Stated knowledge read back to the user, for a solution and for the rule saved from it."""

import math
from collections.abc import Sequence
from fractions import Fraction

from gainwise._base.text import number
from gainwise._core.labels import Label
from gainwise._models.stated_knowledge import StatedKnowledge, StatedResults
from gainwise._report.blocks import Grid
from gainwise._stated.evidence import DiscreteTest, Evidence

_MOST_ROWS = 80

# A test, then its result and the probability in each class, or no result and each class's mean and deviation.
_Line = tuple[str, Label | None, Sequence[Fraction | float], Sequence[Fraction | float]]


def evidence_grid(evidence: Evidence, classes: Sequence[Label]) -> Grid:
    lines: list[_Line] = []
    for test in evidence.tests:
        if isinstance(test, DiscreteTest):
            lines += [(test.name, result, row, ()) for result, *row in zip(test.results, *test.likelihood, strict=True)]
        else:
            lines.append((test.name, None, test.means, test.deviations))
    return _grid(lines, classes)


def source_grid(source: StatedKnowledge, classes: Sequence[Label]) -> Grid:
    lines: list[_Line] = []
    for test in source.tests:
        if isinstance(test, StatedResults):
            lines += [
                (test.name, *pair, ()) for pair in zip(test.bins.categories, test.likelihood.tolist(), strict=True)
            ]
        else:
            lines.append((test.name, None, test.means.tolist(), test.deviations.tolist()))
    return _grid(lines, classes)


def _grid(lines: list[_Line], classes: Sequence[Label]) -> Grid:
    with_ratios = len(classes) == 2 and any(result is not None for _, result, _, _ in lines)
    rows: list[list[object]] = []
    for name, result, values, deviations in lines[:_MOST_ROWS]:
        if result is None:
            cells = [f"mean {float(m):.10g}, sd {float(s):.10g}" for m, s in zip(values, deviations, strict=True)]
            rows.append([name, "(normal)", *cells, *["-"] * with_ratios])
        else:
            rows.append(
                [name, result, *(number(float(x), 4) for x in values), *([_ratio(values)] if with_ratios else [])]
            )
    header = [
        "test",
        "result",
        *(f"if {name}" for name in classes),
        *[f"likelihood ratio for {classes[0]}"] * with_ratios,
    ]
    cut = f" (the first {len(rows)} of {len(lines):,} rows)" if len(rows) < len(lines) else ""
    return Grid(f"What was stated: P(result | class){cut}", header, rows)


def _ratio(values: Sequence[Fraction | float]) -> str:
    first, second = map(float, values)
    return number(first / second) if second else number(math.inf) if first else "-"
