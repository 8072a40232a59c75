"""From typed rows to answers, through the same `Runner` as files and frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl

from gainwise._api.explanation import Explanation
from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError
from gainwise._base.notes import muted
from gainwise._checks.feed import unusual_rows
from gainwise._data.cases import Cases
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasoning import explain_case
from gainwise._explain.reasons import Reasons
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner
from gainwise._rule.undecided import OR_OTHERWISE
from gainwise._service.fields import Fault, FaultyRequestError, Row, fields_of

Answer: TypeAlias = dict[str, Any]
_FIGURES = frozenset({"expected_gain", "expected_gains", "margin", "probabilities", "points"})


class PostedCases(Cases):
    """Keeps an error's place apart from its words, for the caller's program to read."""

    def error(self, column: str | None, row: int | None, complaint: str) -> InputError:
        # A caller can mend a case, but has no say in the service's options.
        return FaultyRequestError(Fault(complaint.partition(OR_OTHERWISE)[0].strip(), row, column))

    def joined_errors(self, errors: Sequence[InputError]) -> InputError:
        return FaultyRequestError(*(fault for error in errors for fault in cast(FaultyRequestError, error).faults))


class Answerer:
    def __init__(
        self, rule: RuleData, draw: str | None, reason_codes: ReasonCodes | None = None, explore: float = 0.0
    ) -> None:
        # The fields apply the rule's reading options, one value at a time.
        self._rule = replace(rule, recipe=replace(rule.recipe, missing=(), decimal=None))
        self._explore = explore
        self._draw = draw if rule.policy.randomised or explore else None
        self.fields = fields_of(rule, self._draw, rule.reading)
        self._reasons = Reasons(rule, reason_codes)
        self._random = None
        if (rule.policy.randomised or explore) and draw is None:
            self._random = np.random.default_rng()
            self._draw = "draw " + max(rule.columns, key=len)  # longer than any real column's name

    def answer(self, rows: Sequence[Row], *, explain: bool = False, reasons: int | None = None) -> list[Answer]:
        if not rows:
            return []
        by_field = list(zip(self.fields, zip(*rows, strict=True), strict=True))
        columns = [field.series(values) for field, values in by_field]
        problems = [problem for field, values in by_field for problem in field.problems(values)]
        if self._random is not None:
            columns.append(pl.Series(self._draw, self._random.random(len(rows))))
        cases = PostedCases(pl.DataFrame(columns), "the request")
        # Notes would go to the server's log. What a caller needs to know is in the answer.
        with muted():
            runner = Runner(self._rule, self._draw, alone=True, explore=self._explore)
            answers = self._answers(cases, runner.decide(cases, problems), reasons)
            for position, answer in enumerate(answers if explain else ()):
                if answer["expected_gain"] is not None and not answer.get("problem"):
                    answer["explanation"] = Explanation._of(explain_case(runner, cases.slice(position, 1))).to_dict()
        return answers

    def _answers(self, cases: Cases, choice: Choice, reasons: int | None) -> list[Answer]:
        table = self._rule.table
        actions = [*map(str, table.actions)]
        classes = [*map(str, table.outcome_names)]
        draws = [None] * len(cases) if choice.draws is None else choice.draws.tolist()
        odd = unusual_rows(self._rule.profile, self._rule.inputs, cases.noting([]))
        unknown, unusual = (_by_row(found, len(cases)) for found in (choice.unknown, odd))
        figures = (choice.actions, choice.expected_gains(), choice.margin(), choice.named_probabilities())
        answers = [
            {
                "action": table.actions[action],
                "expected_gain": gains[action],
                "expected_gains": dict(zip(actions, gains, strict=True)),
                "margin": margin,
                "probabilities": dict(zip(classes, probabilities, strict=True)),
                "unseen": unseen,
                "unusual": fields,
                "draw": draw,
            }
            for action, gains, margin, probabilities, unseen, fields, draw in zip(
                *(figure.tolist() for figure in figures), unknown, unusual, draws, strict=True
            )
        ]
        if choice.exploration is not None:
            for answer, chance in zip(answers, choice.exploration.propensities(choice.actions).tolist(), strict=True):
                answer["propensity"] = chance
        if choice.orders is not None:
            for answer, test in zip(answers, choice.orders.next_tests.tolist(), strict=True):
                answer["next_test"] = None if test < 0 else choice.orders.names[test]
        if choice.points is not None:
            for answer, total in zip(answers, choice.points.tolist(), strict=True):
                answer["points"] = total
        if choice.shows_problems:
            for answer, problem in zip(answers, choice.problems().to_list(), strict=True):
                answer["problem"] = problem
        for row in np.flatnonzero(choice.undecided.unread).tolist() if choice.undecided else ():
            answers[row] |= dict.fromkeys(_FIGURES.intersection(answers[row]))
        if reasons:
            for answer, texts in zip(answers, self._reasons.of(choice, reasons).iter_rows(), strict=True):
                answer["reasons"] = [reason for reason in texts if reason is not None]
        return answers


def _by_row(rows_by_column: Mapping[str, IntVector], count: int) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(count)]
    for name, rows in rows_by_column.items():
        for row in rows:
            names[row].append(name)
    return names
