"""Which totals of points lead to which action."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from gainwise._base.text import number
from gainwise._checks.profile import ColumnProfile, Profile
from gainwise._core.calibrator import softmax
from gainwise._core.inputs import READING, Input
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._core.overrides import closed_actions
from gainwise._core.payoffs import Payoffs
from gainwise._evaluation.regions import reads_only
from gainwise._rule.card import PointsCard

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_EXAMPLES = 12


@dataclass(frozen=True)
class Cutoff:
    """The action for `low` <= points < `high`."""

    action: Label
    low: float | None
    high: float | None


def cutoffs_under(card: PointsCard, payoffs: Payoffs, case: dict[str, float]) -> tuple[Cutoff, ...]:
    """For two classes, from the fewest points to the most.

    `case` has what the formulas read. Overrides that read anything else are left aside.
    """
    scale = card.scale
    favoured = card.favoured or 0
    payoffs = payoffs.under(tuple(x for x in payoffs.overrides if reads_only(x, case)))
    one = {name: np.array([value]) for name, value in case.items()}
    if closed_actions(payoffs.overrides, one, len(card.policy.table.actions), 1).all():
        return ()
    values = payoffs.expected(np.eye(2), {name: np.full(2, value) for name, value in case.items()})
    if not np.isfinite(values).all():
        return ()
    with np.errstate(divide="ignore", invalid="ignore"):
        odds = (values[1 - favoured] - values[1 - favoured, :, None]) / (values[favoured, :, None] - values[favoured])
    crossings = {scale.points_at(math.log(ratio)) for ratio in odds[np.isfinite(odds) & (odds > 0)].tolist()}
    # The kernel is asked at each total near a crossing, since it alone settles ties.
    edges = sorted({math.floor(at) + step for at in crossings for step in range(3)} if card.whole else crossings)
    inside = edges[:-1] if card.whole else [(low + high) / 2 for low, high in pairwise(edges)]
    probes = [edges[0] - 1, *inside, edges[-1] + 1] if edges else [scale.points]
    probabilities = softmax(np.outer([scale.log_odds(at) for at in probes], np.eye(2)[favoured]))
    amounts = {name: np.full(len(probes), value) for name, value in case.items()}
    actions = best_actions(probabilities, payoffs, amounts).tolist()
    bounds = [None, *edges, None]
    runs = ((action, list(run)) for action, run in groupby(range(len(probes)), actions.__getitem__))
    return tuple(Cutoff(card.policy.table.actions[action], bounds[run[0]], bounds[run[-1] + 1]) for action, run in runs)


def example_cutoffs(card: PointsCard, profile: Profile | None, *, fixed: bool) -> dict[str, tuple[Cutoff, ...]]:
    """Under the likeliest prices. Where the gains read columns, by example case; else under the key ""."""
    if card.favoured is None or card.policy.table.afterwards:
        return {}
    payoffs = card.policy.payoffs[int(card.policy.branch_shares.argmax())]
    # Fixed cut-offs are stated once for every case, and the overrides are stated before them.
    payoffs = payoffs.under(()) if fixed else payoffs
    found = {words: cutoffs_under(card, payoffs, case) for words, case in _examples(payoffs.inputs(""), profile)}
    return {words: cutoffs for words, cutoffs in found.items() if cutoffs}


def _examples(inputs: tuple[Input, ...], profile: Profile | None) -> list[tuple[str, dict[str, float]]]:
    """A middling case, varied in one thing at a time. There are none if the rule does not know what is usual."""
    known = profile.columns if profile else {}
    numbers = [column.name for column in inputs if column.kind == "number"]
    if not all(name in known and known[name].medians for name in numbers):
        return []
    usual = {name: _usual_values(known[name]) for name in numbers}
    answers = [reading.key for column in inputs for reading in column.readings]
    middle = {name: values[len(values) // 2] for name, values in usual.items()} | dict.fromkeys(answers, 0.0)
    cases = [middle | {name: value} for name, values in usual.items() for value in values] or [middle]
    examples = {}
    for case in [*cases, *(middle | {key: 1.0} for key in answers)]:
        said = [key.removeprefix(READING) for key in answers if case[key]] or ["others"] * bool(answers)
        examples[", ".join([*(f"{name} {number(case[name])}" for name in numbers), *said])] = case
    return list(examples.items())[:_MOST_EXAMPLES]


def _usual_values(column: ColumnProfile) -> list[float]:
    """Rounded, so that no single case's value is given away."""
    below = np.cumsum(column.shares[-len(column.medians) :])
    return [float(f"{column.medians[at]:.2g}") for at in below.searchsorted(np.array(_QUANTILES) * below[-1])]
