"""One case's decision, for a program that has one case at a time."""

from typing import Any

import msgspec

from gainwise._base.errors import InputError, quoted
from gainwise._core.labels import Label
from gainwise._rule.data import RuleData
from gainwise._rule.fields import FaultyRequestError
from gainwise._rule.single_case import Assessor


class Decision(msgspec.Struct, frozen=True):
    """What `Rule.decide_one` gives. The figures are None where a value could not be read."""

    action: Label
    expected_gain: float | None
    expected_gains: dict[Label, float] | None
    probabilities: dict[Label, float] | None
    problem: str | None = None  # why the rule could not decide the case, which then got the `otherwise` action
    next_test: str | None = None  # under a plan; until it is None, the action is only the best on stopping
    points: int | None = None  # on a scorecard


class Decider:
    def __init__(self, rule: RuleData) -> None:
        rule.require_no_batch("decide_one")
        self._assessor = Assessor(rule, alone=False)
        self._actions = rule.table.actions
        self._outcomes = rule.table.outcome_names
        classes = len(rule.table.classes)
        self._unobserved = [name for at, name in enumerate(self._outcomes) if at // classes in rule.source.unobserved]

    def __call__(self, case: Any, draw: float | None) -> Decision:
        try:
            (found,) = self._assessor.assess([self._assessor.read(case)], None if draw is None else [draw])
        except FaultyRequestError as error:
            lines = (f"{quoted(x.field) if x.field else 'The case'}: {x.complaint}" for x in error.faults)
            raise InputError("\n".join(lines), column=error.column, kind=error.kind) from None
        action = self._actions[found.action]
        if found.unread:
            return Decision(action, None, None, None, found.problem)
        probabilities = dict(zip(self._outcomes, found.probabilities, strict=False))
        for name in self._unobserved:
            del probabilities[name]
        gains = dict(zip(self._actions, found.expected, strict=False))
        return Decision(action, gains[action], gains, probabilities, found.problem, found.next_test, found.points)
