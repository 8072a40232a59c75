"""Where in the space of probabilities each action is taken."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress, pairwise

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.text import number, of_interest
from gainwise._core.inputs import READING
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import Override, closed_actions
from gainwise._core.payoffs import Payoffs
from gainwise._policies.policy import Policy

_SLIVER = 1e-9
_MOST_STRIPS = 10
_MOST_KINDS = 6
_QUANTILES = (0.1, 0.5, 0.9)
_MAP_STEPS = 160
_HALVINGS = 30
_MOST_VALUES = 2_000_000


@dataclass(frozen=True)
class Strip:
    """The actions taken as one class's probability runs from 0 to 1.

    With more than two classes it has only the range in which the other classes' probabilities make no difference.
    """

    true_class: Label
    amounts: dict[str, float]
    bands: tuple[tuple[Label, float, float], ...]  # action, from, to
    answers: tuple[str, ...] = ()  # what the case's categories are, in words
    values: dict[str, float] = field(default_factory=dict)  # all that the formulas read of the case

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
    _payoffs: Payoffs  # the likeliest gains after prices, under the overrides that are shown
    _strips: tuple[Strip, ...]
    _polygons: dict[Label, FloatMatrix]  # three classes only: each action's corners, as probabilities
    _moved_by: str = ""  # the columns with which the boundaries do move
    _map: AmountMap | None = None
    _randomised: bool = False


def find_regions(policy: Policy, shares: FloatVector, amounts: Amounts) -> RegionFigures:
    """`shares` are the usual class shares, and `amounts` the cases' values of the columns that formulas read."""
    table = policy.table
    overrides = policy.limits.overrides
    policy = policy.with_overrides(())
    moving = listed(column.name for column in policy.inputs)
    if moving and not amounts:
        raise InputError(
            f"Where each action is taken depends on {moving}, and a saved rule keeps no cases. "
            "Evaluate the rule on some cases, and use that evaluation."
        )
    moving = moving if moving and _moves(policy, shares, amounts) else ""
    kinds = _commonest({x.key: amounts[x.key] for column in policy.inputs for x in column.readings})
    amounts = {column.name: amounts[column.name] for column in policy.inputs if column.kind == "number"}
    drawn = tuple(x for x in overrides if moving and reads_only(x, amounts))
    policy = policy.with_overrides(drawn)
    notes = []
    if others := [quoted(x.name) for x in overrides if x not in drawn]:
        notes.append(f"Overrides come first, and are not shown: {listed(others)}.")
    sizes = _typical_cases(amounts) if len(table.classes) == 2 and len(kinds) == 1 else _typical_cases(amounts, (0.5,))
    cases = [kind | size for kind in kinds[: None if len(table.classes) == 2 else 1] for size in sizes]
    if len(table.classes) == 2:
        strips = [_strip(policy, of_interest(shares), case) for case in cases]
    else:
        commonest = sorted(np.argsort(-shares, kind="stable")[:_MOST_STRIPS].tolist())
        strips = [_sure_strip(policy, c, cases[0]) for c in commonest]
        notes.append("Below these probabilities, the action also depends on how likely each other class is.")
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
    figures = _likeliest(policy), tuple(strips), polygons, moving, chart, policy.randomised
    return RegionFigures(tuple(notes), table.classes, table.actions, aim, *figures)


def reads_only(override: Override, numbers: Container[str]) -> bool:
    """Whether these columns of numbers settle its condition."""
    return all(x.name in numbers and not x.readings for x in Limits(overrides=(override,)).inputs)


def _likeliest(policy: Policy) -> Payoffs:
    return policy.payoffs[int(policy.branch_shares.argmax())]


def _closed(policy: Policy, case: dict[str, float]) -> BoolVector:
    amounts = {name: np.array([at]) for name, at in case.items()}
    return np.asarray(closed_actions(policy.limits.overrides, amounts, len(policy.table.actions), 1)).ravel()


def _moves(policy: Policy, shares: FloatVector, amounts: Amounts) -> bool:
    """Gains that only scale with an amount leave the boundaries where they are."""
    gains = _likeliest(policy)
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
    return AmountMap(column, logarithmic, partial(_strips, policy, of_interest(shares), column, steps))


def _strips(policy: Policy, true_class: int, column: str, steps: list[float]) -> tuple[Strip, ...]:
    """A further strip starts wherever an override does, so that no action is drawn past its edge."""

    def closed(value: float) -> list[bool]:
        return list(_closed(policy, {column: value}))

    edges = []
    for low, high in pairwise(steps) if policy.limits.overrides else ():
        if (before := closed(low)) != closed(high):
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                low, high = (middle, high) if closed(middle) == before else (low, middle)
            edges.append(high)
    return tuple(_strip(policy, true_class, {column: value}) for value in sorted({*steps, *edges}))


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


def _strip(policy: Policy, true_class: int, case: dict[str, float]) -> Strip:
    """For two classes."""
    pieces = _pieces(policy, np.eye(2)[[1 - true_class, true_class]], case)
    ends = {action: np.round(corners[:, true_class], 12) for action, corners in pieces.items()}
    bands = [(action, float(at.min()), float(at.max())) for action, at in ends.items() if np.ptp(at) > _SLIVER]
    return _described(policy.table.classes[true_class], sorted(bands, key=lambda band: band[1]), case)


def _sure_strip(policy: Policy, true_class: int, case: dict[str, float]) -> Strip:
    """The probability above which the class settles the action, for every draw and every mix of the other classes.

    An action's region is convex, so it is enough to let each other class in turn take all the remaining probability.
    """
    table = policy.table
    certain = np.eye(len(table.classes))
    amounts = {name: np.full(len(certain), at) for name, at in case.items()}
    is_open = ~_closed(policy, case)
    actions = set()
    low = 0.0
    for gains in policy.payoffs if is_open.any() else ():
        actions.add(action := int(best_actions(certain, gains, amounts)[true_class]))
        values = gains.expected(certain, amounts)
        leads = (values[:, [action]] - values)[:, is_open]
        behind = np.maximum(-leads, 0)
        low = max(low, float((behind / np.maximum(behind + leads[true_class], 1e-300)).max()))
    is_sure = len(actions) == 1 and low < 1 - _SLIVER
    return _described(table.classes[true_class], [(table.actions[a], low, 1.0) for a in actions if is_sure], case)


def _described(true_class: Label, bands: Sequence[tuple[Label, float, float]], case: dict[str, float]) -> Strip:
    asked = {name: value for name, value in case.items() if name.startswith(READING)}
    answers = tuple(name.removeprefix(READING) for name, value in asked.items() if value) or ("others",) * bool(asked)
    amounts = {name: value for name, value in case.items() if name not in asked}
    return Strip(true_class, amounts, tuple(bands), answers, case)


def _polygons(policy: Policy, case: dict[str, float]) -> dict[Label, FloatMatrix]:
    pieces = _pieces(policy, np.eye(3), case).items()
    return {action: at for action, at in pieces if np.linalg.matrix_rank(at - at[0], tol=_SLIVER) == 2}


def _pieces(policy: Policy, outline: FloatMatrix, case: dict[str, float]) -> dict[Label, FloatMatrix]:
    """The part of a segment or triangle in which each action is taken."""
    table = policy.table
    gains = _likeliest(policy)
    # Expected gain is linear in the probabilities, so its values where each class is certain settle every boundary.
    certain = np.eye(len(table.classes))
    values = gains.expected(certain, {name: np.full(len(certain), at) for name, at in case.items()})
    amounts = {name: np.array([at]) for name, at in case.items()}
    pieces = {}
    is_open = ~_closed(policy, case)
    for a, action in compress(enumerate(table.actions), is_open):
        corners = outline
        for lead in values[:, a] - values.T[is_open]:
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
