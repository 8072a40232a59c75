"""Alarms. A change must be real, beyond the luck of both these cases and the training cases, and it must matter."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.figures import Figures
from gainwise._base.text import number, percent
from gainwise._checks.drift import ColumnDrift
from gainwise._checks.feed import FeedFault, watched
from gainwise._core.limit_report import LimitUse
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Z
from gainwise._monitoring.tallies import Watch
from gainwise._rule.data import RuleData
from gainwise._rule.stakes import Appraiser

# The chance of a false alarm of each kind, shared among all columns, limits and periods.
_DRIFT_RISK = 0.02
_OTHER_RISK = 0.005
# What must be at stake, as a share of what the rule adds to the best single action.
_FOR_A_CHANGE = 0.01
_MANY_NEW, _FEWEST_NEW = 0.25, 5  # of the cases, and cases
_OVER_LIMIT = 0.1  # of the limit


@dataclass(frozen=True)
class Alarm(Figures):
    kind: str
    column: str | None
    _finding: str
    _cure: str
    at_stake: float  # a case
    periods: tuple[str, ...] = ()  # in which it sounds

    @property
    def text(self) -> str:
        return f"{self._finding} {self._cure}"

    @property
    def _blames_feed(self) -> bool:
        return self.kind in ("undecidable", "missing", "range", "category", "inverted")

    _derived = ("text",)


@dataclass(frozen=True, eq=False)
class Alarms:
    """Of one batch or period. `looks` is how many are searched in all."""

    rule: RuleData
    watch: Watch
    appraiser: Appraiser
    looks: int

    def of_columns(self, drifts: Mapping[str, ColumnDrift], faults: Sequence[FeedFault]) -> Iterator[Alarm]:
        worth = self.appraiser.worth
        sense = self.rule.table.sense
        for column, profiled in watched(self.rule.profile, self.rule.inputs):
            name = quoted(column.name)
            if unfamiliar := [fault for fault in faults if fault.column == column.name and self._is_new(fault)]:
                text = f"{name} {unfamiliar[0].text}. "
                text += "The rule knows nothing of such cases, so what is at stake is unknown."
                cure = "Check it on their outcomes, or fit again on recent cases."
                yield Alarm("unfamiliar", column.name, text, cure, 0.0)
                continue
            drift = drifts.get(column.name)
            if drift is None or not has_drifted(drift, len(drifts) * self.looks):
                continue
            stake = self.appraiser.stake({column.name: self.appraiser.unshifted(column, profiled)})
            # A model gives even a useless column some weight, which moves its estimate this much by luck.
            luck = 3 * math.sqrt(drift.divergence * self._model_variance)
            if (money := max(stake.regret, -stake.shift * (-stake.shift > luck))) > _FOR_A_CHANGE * worth:
                way = "raises" if self.rule.table.in_sense(stake.shift) > 0 else "lowers"
                text = (
                    f"{name} has shifted (PSI {number(drift.psi, 2)}). That changes about {percent(stake.moved)} of "
                    f"decisions. If the change is real, it {way} the expected {sense} by {number(abs(stake.shift), 2)} "
                    "a case."
                )
                cure = (
                    f"If the column is only measured differently, the decisions lose about {number(stake.regret, 2)} a "
                    "case: "
                    "mend the feed. If the cases have changed, check the rule on their outcomes, and fit again if it "
                    "falls short."
                )
                yield Alarm("drift", column.name, text, cure, money)

    def _is_new(self, fault: FeedFault) -> bool:
        """The model cannot have learned that values it never saw do not matter."""
        is_new = fault.kind == "constant" or (fault.kind == "category" and fault.clear)
        return is_new and fault.cases >= max(_FEWEST_NEW, _MANY_NEW * self.watch.expected.cases)

    def of_limits(self, uses: Sequence[LimitUse], *, kept_in_periods: bool) -> Iterator[Alarm]:
        cases = self.watch.expected.effective
        trained = self.rule.recipe.cases - self.rule.recipe.held_out
        doubt = 1 + (cases / trained if trained else 0)
        told = set()
        for use, sums in sorted(
            zip(uses, self.watch.as_counts(self.watch.usage), strict=True), key=lambda pair: -pair[0].excess
        ):
            (scope, total, squares) = sums[:3].tolist()
            bound = float(use.limit.bound)
            if use.limit.period and kept_in_periods:
                continue
            if use.limit.parts:
                if use.limit.key not in told and (
                    alarm := self._of_stated(use, sums, self._multiple(len(uses)) * math.sqrt(doubt))
                ):
                    told.add(use.limit.key)
                    yield alarm
                continue
            if not scope or (excess := total / scope - bound) <= 0:
                continue
            # A share that is within its limit varies at least as much as it would at that limit.
            variance = max(
                squares / scope - (total / scope) ** 2, 0 if use.limit.usage.formulas else bound * (1 - bound)
            )
            error = math.sqrt(variance / scope * doubt)
            if excess > self._multiple(len(uses)) * error and excess > _OVER_LIMIT * (
                abs(bound) or math.sqrt(variance)
            ):
                text = f"At the saved prices, the limit that {use.limit.words} is not kept: it is {percent(use.used)}."
                yield Alarm("limit", None, text, _repricing(use), use.price * excess * scope / cases)

    def _of_stated(self, use: LimitUse, sums: FloatVector, multiple: float) -> Alarm | None:
        limit = use.limit
        if use.is_kept or use.excess <= _OVER_LIMIT * abs(use.at_most):
            return None
        excess, error = limit.excess(sums[0], sums[1], sums[2], sums[3:])
        harm = use.price * (use.excess * 100 if limit.by else excess)
        if excess <= multiple * error:
            return None
        text = f"At the saved prices, the limit {quoted(limit.text)} is not kept: it is {limit.shown(use.used)} here."
        return Alarm("limit", None, text, _repricing(use), harm)

    def of_outcomes(self, found: EvaluationFigures) -> Iterator[Alarm]:
        table = self.rule.table
        gain = found.gain
        promised = found.promised_gain
        validation = self.rule.validation
        if promised is None or gain.high is None:
            return
        doubt = self._model_doubt()
        known_gap = 0.0
        if validation is not None and validation.promised_gain is not None:
            known_gap = max(0.0, validation.promised_gain - validation._known_gain.value)
        gap = promised - gain.value
        least = _FOR_A_CHANGE * self.appraiser.worth
        shares = None if found._effects else self._changed_shares(found)
        lost = found.calibration.gain_lost if found.calibration else None
        cause = "The columns no longer tell the classes apart as they did."
        cause = "The risks, or the actions' effects on them, have changed." if found._effects else cause
        cure = "Fit again on recent cases."
        if shares:
            cause = shares
            cure = "To recalibrate the rule, revise it with these cases. Or fit again on recent ones."
        # The outcomes that have yet to come may make up for those that came first.
        to_come = self.watch.pending.headroom / self.watch.pending.predicted.sum()
        if gap - known_gap - to_come > max(self._multiple() * math.hypot(gain.high - gain.value, doubt) / Z, least):
            text = (
                f"On the cases with outcomes the rule {table.earns(gain.value)} a case, where its probabilities "
                f"promised that it {table.earns(promised)}. {cause}"
            )
            yield Alarm("gain", None, text, cure, gap)
        elif shares and lost is not None and lost._side > 0 and lost.value > least:
            text = f"The probabilities are off, and correcting them is worth {lost} a case. {cause}"
            yield Alarm("calibration", None, text, cure, lost.value)

    @property
    def _model_variance(self) -> float:
        """Of a mean gain that was learned from the training cases."""
        trained = self.rule.recipe.cases
        expected = self.watch.expected
        return expected.one_case / trained if trained else 0.0

    def _model_doubt(self) -> float:
        """How far, at 95%, the model may be off on average."""
        validation = self.rule.validation
        if validation is not None and (gain := validation._known_gain).low is not None:
            return gain.value - gain.low
        return 2 * Z * math.sqrt(self._model_variance)

    def _changed_shares(self, found: EvaluationFigures) -> str | None:
        pending = self.watch.pending
        known = self.watch.pending.predicted.sum()
        observed = found._shares.sum(axis=1)
        predicted = pending.predicted / known
        awaited = pending.awaited / known
        cases = self.watch.expected.effective * known / self.watch.expected.weight
        trained = self.rule.recipe.cases
        middle = (observed + predicted) / 2
        errors = np.sqrt(middle * (1 - middle) * (1 / cases + (1 / trained if trained else 0)))
        # Only the part of a gap counts that no outcomes still to come could close.
        excess = observed - predicted - awaited
        surprise = np.maximum(excess, -excess - awaited.sum()) / np.maximum(errors, 1e-12)
        if not (clear := surprise > self._multiple(2 * len(observed))).any():
            return None
        c = int(np.where(clear, middle, np.inf).argmin())
        name = quoted(self.rule.table.classes[c])
        return f"{percent(observed[c])} of them are {name}, where it expected {percent(predicted[c])}."

    def _multiple(self, tests: int = 1) -> float:
        return NormalDist().inv_cdf(1 - _OTHER_RISK / tests / self.looks)


def has_drifted(drift: ColumnDrift, tests: int) -> bool:
    return drift.p_value <= _DRIFT_RISK / tests


def _repricing(use: LimitUse) -> str:
    cases = "with recent outcomes" if use.limit.by_class else "on recent cases"
    return f"Set its price again with revise {cases}." + " Without --on-average, decide keeps it." * (
        not use.limit.by_class
    )
