"""Where in the space of probabilities each action is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.text import number, of_interest
from gainwise._core.inputs import READING
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._policies.policy import Policy

_SLIVER = 1e-9
_MOST_STRIPS = 10
_MOST_KINDS = 6
_QUANTILES = (0.1, 0.5, 0.9)
_MAP_STEPS = 160
_MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class Strip:
    """The actions taken as one class's probability runs from 0 to 1, and the others keep their usual proportions."""

    true_class: Label
    amounts: dict[str, float]
    bands: tuple[tuple[Label, float, float], ...]  # action, from, to
    answers: tuple[str, ...] = ()  # what the case's categories are, in words

    @property
    def case(self) -> str:
        return ", ".join([*self.answers, *(f"{name} {number(value)}" for name, value in self.amounts.items())])


@dataclass(frozen=True)
class AmountMap:
    """Strips for rising values of the one column that moves the boundaries."""

    column: str
    logarithmic: bool
    find_strips: Callable[[], tuple[Strip, ...]]  # put off until the map is drawn

    @cached_property
    def strips(self) -> tuple[Strip, ...]:
        return self.find_strips()


@dataclass(frozen=True, eq=False, repr=False)
class RegionFigures:
    """Which probabilities lead to which action, after any limits' prices."""

    notes: tuple[str, ...]
    _classes: tuple[Label, ...]
    _actions: tuple[Label, ...]
    _aim: str  # what the rule seeks, in words
    _strips: tuple[Strip, ...]
    _polygons: dict[Label, FloatMatrix]  # three classes only: each action's corners, as probabilities
    _moved_by: str = ""  # the columns with which the boundaries do move
    _map: AmountMap | None = None
    _randomised: bool = False


def find_regions(policy: Policy, shares: FloatVector, amounts: Amounts) -> RegionFigures:
    """`shares` are the usual class shares, and `amounts` the cases' values of the columns that formulas read."""
    table = policy.table
    notes = []
    if overrides := policy.limits.overrides:
        notes.append(
            f"Overrides come first, and are not shown: {listed(quoted(override.name) for override in overrides)}."
        )
        policy = replace(policy, limits=replace(policy.limits, overrides=()))
    moving = listed(column.name for column in policy.inputs)
    if moving and not amounts:
        raise InputError(
            f"Where each action is taken depends on {moving}, and a saved rule keeps no cases. "
            "Evaluate the rule on some cases, and use that evaluation."
        )
    moving = moving if moving and _moves(policy, shares, amounts) else ""
    kinds = _commonest({x.key: amounts[x.key] for column in policy.inputs for x in column.readings})
    amounts = {column.name: amounts[column.name] for column in policy.inputs if column.kind == "number"}
    sizes = _typical_cases(amounts) if len(table.classes) == 2 and len(kinds) == 1 else _typical_cases(amounts, (0.5,))
    cases = [kind | size for kind in kinds[: None if len(table.classes) == 2 else 1] for size in sizes]
    if len(table.classes) == 2:
        strips = [_strip(policy, of_interest(shares), shares, case) for case in cases]
    else:
        commonest = sorted(np.argsort(-shares, kind="stable")[:_MOST_STRIPS].tolist())
        strips = [_strip(policy, c, shares, cases[0]) for c in commonest]
        notes.append("Where one class's probability is varied, the others keep their usual proportions.")
        if len(commonest) < len(shares):
            notes.append(f"The {len(commonest)} commonest of the {len(shares)} classes are shown.")
    if moving:
        shown = (
            "a low, a middling and a high value"
            if len(sizes) > 1
            else "the commonest cases"
            if len(cases) > 1
            else strips[0].case
        )
        notes.append(f"The boundaries move with each case's {moving}. They are shown for {shown}.")
    if policy.randomised:
        notes.append("To meet its limits the rule draws lots near a boundary. Its likeliest boundaries are shown.")
    polygons = _polygons(policy, cases[0]) if len(table.classes) == 3 else {}
    aim = "the lowest expected loss" if table.sense == "loss" else "the highest expected gain"
    if policy.limits:
        aim += " in the worst case" if policy.limits.minimax else ", counting the limits' prices"
    mapped = moving and len(table.classes) == 2 and len(amounts) == 1 and kinds == [{}]
    chart = _map(policy, shares, *next(iter(amounts.items()))) if mapped else None
    figures = tuple(strips), polygons, moving, chart, policy.randomised
    return RegionFigures(tuple(notes), table.classes, table.actions, aim, *figures)


def _moves(policy: Policy, shares: FloatVector, amounts: Amounts) -> bool:
    """Gains that only scale with an amount leave the boundaries where they are."""
    gains = policy.payoffs[int(policy.branch_shares.argmax())]
    certain = np.eye(len(shares))
    count = len(next(iter(amounts.values())))
    rows = np.arange(0, count, -(-count * len(shares) * len(policy.table.actions) // _MOST_VALUES))
    values = np.stack(
        [gains.expected(np.tile(membership, (len(rows), 1)), amounts_at(amounts, rows)) for membership in certain], 1
    )
    leads = (values - values[:, :, :1]).reshape(len(rows), -1)
    leads /= np.maximum(np.abs(leads).max(axis=1, keepdims=True), 1e-300)
    return not np.allclose(leads, leads[0], rtol=0, atol=_SLIVER)


def _map(policy: Policy, shares: FloatVector, column: str, values: FloatVector) -> AmountMap | None:
    low, high = (_typical_cases({column: values}, (quantile,))[0][column] for quantile in (0.01, 0.99))
    if not low < high:
        return None
    logarithmic = 0 < 8 * low < high
    steps = (np.geomspace if logarithmic else np.linspace)(low, high, _MAP_STEPS).tolist()
    strip_at = partial(_strip, policy, of_interest(shares), shares)
    return AmountMap(column, logarithmic, partial(_strips, strip_at, [{column: value} for value in steps]))


def _strips(strip_at: Callable[[dict[str, float]], Strip], cases: list[dict[str, float]]) -> tuple[Strip, ...]:
    return tuple(map(strip_at, cases))


def _commonest(answers: Amounts) -> list[dict[str, float]]:
    """The sets of answers that most cases give."""
    if not answers:
        return [{}]
    kinds, counts = np.unique(np.nan_to_num(np.column_stack(list(answers.values()))), axis=0, return_counts=True)
    return [
        dict(zip(answers, kinds[at].tolist(), strict=True)) for at in np.argsort(-counts, kind="stable")[:_MOST_KINDS]
    ]


def _typical_cases(amounts: Amounts, quantiles: Sequence[float] = _QUANTILES) -> list[dict[str, float]]:
    """Rounded, so that no single case's value is given away."""
    cases = [
        {
            name: float(f"{np.nanquantile(values, q) if np.isfinite(values).any() else np.nan:.2g}")
            for name, values in amounts.items()
        }
        for q in quantiles
    ]
    return [case for position, case in enumerate(cases) if case not in cases[:position]]


def _strip(policy: Policy, true_class: int, shares: FloatVector, case: dict[str, float]) -> Strip:
    certain = np.eye(len(shares))[true_class]
    others = (shares + _SLIVER) * (1 - certain)
    pieces = _pieces(policy, np.array([others / others.sum(), certain]), case)
    ends = {action: np.round(corners[:, true_class], 12) for action, corners in pieces.items()}
    bands = [(action, float(at.min()), float(at.max())) for action, at in ends.items() if np.ptp(at) > _SLIVER]
    asked = {name: value for name, value in case.items() if name.startswith(READING)}
    answers = tuple(name.removeprefix(READING) for name, value in asked.items() if value) or ("others",) * bool(asked)
    amounts = {name: value for name, value in case.items() if name not in asked}
    return Strip(policy.table.classes[true_class], amounts, tuple(sorted(bands, key=lambda band: band[1])), answers)


def _polygons(policy: Policy, case: dict[str, float]) -> dict[Label, FloatMatrix]:
    pieces = _pieces(policy, np.eye(3), case).items()
    return {action: at for action, at in pieces if np.linalg.matrix_rank(at - at[0], tol=_SLIVER) == 2}


def _pieces(policy: Policy, outline: FloatMatrix, case: dict[str, float]) -> dict[Label, FloatMatrix]:
    """The part of a segment or triangle in which each action is taken."""
    table = policy.table
    gains = policy.payoffs[int(policy.branch_shares.argmax())]
    # Expected gain is linear in the probabilities, so its values where each class is certain settle every boundary.
    certain = np.eye(len(table.classes))
    values = gains.expected(certain, {name: np.full(len(certain), at) for name, at in case.items()})
    amounts = {name: np.array([at]) for name, at in case.items()}
    pieces = {}
    for a, action in enumerate(table.actions):
        corners = outline
        for lead in values[:, a] - values.T:
            if len(corners := _clipped(corners, corners @ lead)) == 0:
                break
        # Where actions tie throughout a piece, the kernel says whose it is.
        if len(corners) and best_actions(corners.mean(axis=0, keepdims=True), gains, amounts)[0] == a:
            pieces[action] = corners
    return pieces


def _clipped(corners: FloatMatrix, leads: FloatVector) -> FloatMatrix:
    """The part of a convex outline where the lead is not negative (Sutherland and Hodgman's method)."""
    kept = []
    for here, there in zip(range(len(corners)), np.roll(range(len(corners)), -1), strict=True):
        if leads[here] >= 0:
            kept.append(corners[here])
        if leads[here] * leads[there] < 0:
            kept.append(corners[here] + (corners[there] - corners[here]) * leads[here] / (leads[here] - leads[there]))
    return np.array(kept)
