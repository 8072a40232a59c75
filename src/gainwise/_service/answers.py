"""From a request's cases to answers: assessed by the rule, then paced, explored and recorded."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, TypeAlias, cast
from uuid import uuid4

import msgspec
import numpy as np

from gainwise._api.explanation import Explanation
from gainwise._api.history import id_text
from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError
from gainwise._base.notes import muted
from gainwise._base.text import name_key
from gainwise._core.cases import WeightedCases
from gainwise._core.draws import uniform_draws
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import Limits
from gainwise._core.stated_limits import Budget
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasoning import explain_case
from gainwise._explain.reasons import Reasons
from gainwise._export.ledger import Entry, Ledger
from gainwise._policies.batch import Decided
from gainwise._policies.exploring import Exploration, Lottery, affordable, open_actions
from gainwise._rule.data import RuleData
from gainwise._rule.fields import Fault, FaultyRequestError, Row, Unreadable, read_rows
from gainwise._rule.runner import Allotment
from gainwise._rule.short_path import Assessment
from gainwise._rule.single_case import Assessor
from gainwise._service.quota import Quota, paced, read_time

Answer: TypeAlias = dict[str, Any]
_FIGURES = ("expected_gain", "expected_gains", "margin", "probabilities", "points")
_LONGEST_ID = 200


class ConflictError(FaultyRequestError):
    """The request is sound, but the ledger contradicts it."""


@dataclass(slots=True)
class _Ruling:
    answer: Answer
    action: int
    prices: list[float]  # of the limits per period
    exploration: Exploration | None = None


class Answerer:
    """`fingerprint` is that of the rule as it was saved."""

    def __init__(
        self,
        rule: RuleData,
        fingerprint: str,
        *,
        draw: str | None = None,
        reason_codes: ReasonCodes | None = None,
        explore: float = 0.0,
        id_field: str | None = None,
        ledger: str | os.PathLike[str] | None = None,
    ) -> None:
        self._fingerprint = fingerprint
        self._explore = explore
        self._id_field = id_field
        self._draws = rule.policy.randomised or bool(explore)
        self._reasons = Reasons(rule, reason_codes)
        timed = rule.policy.limits.per_period if ledger is not None else []
        self._quotas = [Quota(cast(Budget, limit)) for limit in timed]
        self.time_field = rule.recipe.time if timed else None
        # The quotas put their own prices in place of the saved ones.
        self._assessor = Assessor(
            replace(rule, policy=rule.policy.without(timed)), draw if self._draws else None, also=Limits(tuple(timed))
        )
        self._rule = self._assessor.rule
        self.fields = self._assessor.fields
        self._actions = [*map(str, rule.table.actions)]
        self._outcomes = [*map(str, rule.table.outcome_names)]
        self.ledger = None if ledger is None else Ledger(ledger, fingerprint, id_field)

    def answer(self, cases: Sequence[Any], *, explain: bool = False, reasons: int | None = None) -> list[Answer]:
        rows = (
            [self._assessor.read(cases[0])]
            if len(cases) == 1 and type(cases[0]) is dict
            else read_rows(cases, self.fields)
        )
        ids = _each(cases, self._id_field, _read_id) if self._id_field else [None] * len(cases)
        assessed = self._assessor.assess(rows)
        if self.ledger is None:
            rulings = [
                self._ruling(case, case.action, name, None, []) for case, name in zip(assessed, ids, strict=True)
            ]
        else:
            times = _each(cases, self.time_field, read_time) if self.time_field else [None] * len(cases)
            with self.ledger.transaction():
                rulings = [
                    self._recorded(self.ledger, *case)
                    for case in zip(range(len(rows)), rows, assessed, ids, times, strict=True)
                ]
        if rows and (explain or reasons):
            self._justify(rows, assessed, rulings, explain=explain, reasons=reasons)
        return [ruling.answer for ruling in rulings]

    def _recorded(
        self, ledger: Ledger, position: int, row: Row, case: Assessment, name: Any, time: datetime | None
    ) -> _Ruling:
        values = {
            x.name: None if isinstance(value, Unreadable) else value for x, value in zip(self.fields, row, strict=True)
        }
        inputs = _json(values)
        stamp = None if time is None else time.isoformat()
        if name is not None and (earlier := ledger.find(id_text(name))):
            if (earlier.inputs, earlier.time) != (inputs, stamp):
                complaint = (
                    "this id was decided before, with other values. Send those again, or give this case its own id."
                )
                raise ConflictError(Fault(complaint, position, self._id_field))
            case.draw = case.draw if earlier.draw is None else earlier.draw
            usual, action = map(self._actions.index, (earlier.usual_action, earlier.action))
            exploration = self._explored(case, usual, None)[1] if usual != action else None
            return _Ruling(
                msgspec.json.decode(earlier.answer), action, msgspec.json.decode(earlier.prices), exploration
            )
        try:
            offers = [quota.offer(ledger, case, cast(datetime, time)) for quota in self._quotas]
        except InputError as error:
            raise ConflictError(Fault(str(error), position, self.time_field)) from None
        try:
            action, fits = paced(case, self._quotas, offers) if offers else (case.action, None)
        except InputError as error:
            raise ConflictError(Fault(str(error), position)) from None
        name = uuid4().hex if name is None else name
        ruling = self._ruling(case, action, name, fits, [offer.price_met(case, action) for offer in offers])
        answer = ruling.answer
        entry = Entry(
            id_text(name),
            stamp,
            self._fingerprint,
            inputs,
            self._actions[ruling.action],
            answer["probabilities"] and _json(answer["probabilities"]),
            answer["draw"],
            answer.get("propensity"),
            self._actions[action],
            _json(ruling.prices),
            datetime.now(UTC).isoformat(timespec="microseconds"),
            _json(answer),
        )
        ledger.record(
            entry, [(x.limit.text, y.period, y.usage[ruling.action]) for x, y in zip(self._quotas, offers, strict=True)]
        )
        return ruling

    def _ruling(
        self, case: Assessment, action: int, name: Any, fits: list[bool] | None, prices: list[float]
    ) -> _Ruling:
        rule = self._rule
        exploration = None
        if self._explore:
            actions, exploration = self._explored(case, action, fits)
            action = int(actions[0])
        gains = case.expected
        probabilities: dict[str, float | None] = dict(zip(self._outcomes, case.probabilities, strict=True))
        for a in rule.source.unobserved:
            classes = len(rule.table.classes)
            probabilities |= dict.fromkeys(self._outcomes[a * classes : (a + 1) * classes])
        answer = {
            "id": name,
            "rule": self._fingerprint,
            "action": rule.table.actions[action],
            "expected_gain": gains[action],
            "expected_gains": dict(zip(self._actions, gains, strict=True)),
            "margin": gains[action] - max(gains[:action] + gains[action + 1 :]),
            "probabilities": probabilities,
            "unseen": case.unseen,
            "unusual": case.unusual,
            "draw": case.draw if self._draws else None,
        }
        if exploration:
            answer["propensity"] = float(exploration.propensities(np.array([action]))[0])
        if rule.plan:
            answer["next_test"] = case.next_test
        if case.points is not None:
            answer["points"] = case.points
        if rule.otherwise is not None:
            answer["problem"] = case.problem
        if case.unread:
            answer |= dict.fromkeys(name for name in _FIGURES if name in answer)
        return _Ruling(answer, action, prices, exploration)

    def _explored(self, case: Assessment, action: int, fits: list[bool] | None) -> tuple[IntVector, Exploration]:
        policy = self._rule.policy
        shape = (1, len(self._actions), -1) if policy.table.changes_outcome else (1, -1)
        amounts = {name: np.array([value], dtype=np.float64) for name, value in case.amounts.items()}
        one = WeightedCases(table=policy.table, amounts=amounts, probabilities=np.reshape(case.probabilities, shape))
        usual = np.array([action])
        is_open = open_actions(policy, one, np.where(case.pinned, usual, -1)) & affordable(
            policy.limits.constraints, one, usual
        )
        lots = uniform_draws(~5, np.array([case.draw], dtype=np.float64).view(np.uint64))
        return Lottery.of(self._explore, is_open & (fits or True), lots).settled(policy, one, usual)

    def _justify(
        self,
        rows: Sequence[Row],
        assessed: Sequence[Assessment],
        rulings: Sequence[_Ruling],
        *,
        explain: bool,
        reasons: int | None,
    ) -> None:
        """Adds reasons and explanations for the actions that were given, at the prices that each case met."""
        together = not (self._quotas or self._explore)
        for part in [slice(None)] if together else (slice(at, at + 1) for at in range(len(rows))):
            first = rulings[part][0]
            policy = self._rule.policy.charging([quota.limit for quota in self._quotas], first.prices)
            decided = Decided(np.array([ruling.action for ruling in rulings[part]]), LimitReport(), policy)
            runner = replace(self._assessor.runner, allotment=Allotment(decided, exploration=first.exploration))
            cases, choice = self._assessor.decided(rows[part], [case.draw for case in assessed[part]], runner)
            for ruling, texts in zip(
                rulings[part], self._reasons.of(choice, reasons).iter_rows() if reasons else (), strict=False
            ):
                ruling.answer["reasons"] = [reason for reason in texts if reason is not None]
            for position, ruling in enumerate(rulings[part] if explain else ()):
                if ruling.answer["expected_gain"] is not None and not ruling.answer.get("problem"):
                    with muted():
                        why = explain_case(runner, cases.slice(position, 1))
                    ruling.answer["explanation"] = Explanation._of(why).to_dict()


def _each(cases: Sequence[dict[str, Any]], field: str, read: Callable[[Any], Any]) -> list[Any]:
    found = []
    for position, case in enumerate(cases):
        name = field if field in case else next((name for name in case if name_key(name) == name_key(field)), field)
        try:
            found.append(read(case.get(name)))
        except InputError as error:
            raise FaultyRequestError(Fault(str(error), position, field)) from None
    return found


def _read_id(given: Any) -> Any:
    if isinstance(given, float) and given.is_integer():
        return int(given)
    if (
        type(given) not in (str, int)
        or not 0 < len(text := str(given).strip()) <= _LONGEST_ID
        or not text.isprintable()
    ):
        raise InputError(f"each case needs an id: a whole number, or text of at most {_LONGEST_ID} characters.")
    return given


def _json(content: object) -> str:
    return msgspec.json.encode(content).decode()
