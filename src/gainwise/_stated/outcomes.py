"""Choosing among actions that each have their own outcomes and probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from gainwise._base.errors import InputError, quoted
from gainwise._core.labels import Label
from gainwise._core.rational import readable, share
from gainwise._stated.arithmetic import products
from gainwise._stated.evidence import distribution
from gainwise._stated.simplex import dot


@dataclass(frozen=True, eq=False, repr=False)
class OutcomeFigures:
    """The action with the highest expected gain, in exact fractions."""

    action: Label
    expected_gain: Fraction
    expected_gains: dict[Label, Fraction]
    tied: list[Label]  # every action that is as good, this one first
    notes: tuple[str, ...]
    steps: tuple[str, ...] | None


def best_of_outcomes(
    outcomes: Iterable[tuple[Label, Fraction, Fraction]], source: str, *, steps: bool, notes: list[str]
) -> OutcomeFigures:
    """`outcomes` holds (action, gain, probability)."""
    by_action: dict[Label, list[tuple[Fraction, Fraction]]] = {}
    for action, gain, chance in outcomes:
        by_action.setdefault(action, []).append((gain, chance))
    if not by_action:
        raise InputError(f"{source} has no outcomes. Give a row for each action, gain and probability.")
    expected = {}
    lines = ["Weigh each outcome's gain by its probability, and take the action with the highest sum."]
    for action, pairs in by_action.items():
        place = f"{source}, action {quoted(action)}"
        gains = [gain for gain, _ in pairs]
        chances = distribution([share(chance, place) for _, chance in pairs], place)
        expected[action] = dot(chances, gains)
        lines.append(f"  {action}: {products(zip(chances, gains, strict=True))} = {readable(expected[action])}")
    highest = max(expected.values())
    tied = [action for action, gain in expected.items() if gain == highest]
    return OutcomeFigures(tied[0], highest, expected, tied, tuple(notes), tuple(lines) if steps else None)
