"""The decision kernel in SQL: priced expected gains, and the first action within the tie tolerance of the best."""

from collections.abc import Mapping, Sequence

import numpy as np

from gainwise._base.errors import InputError
from gainwise._core.gains import GainTable
from gainwise._core.kernel import TIE_TOLERANCE
from gainwise._core.payoffs import Payoffs
from gainwise._export.sql.columns import needed_number
from gainwise._export.sql.dialect import Dialect
from gainwise._export.sql.formulas import formula_sql
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case, joined
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Policy


def action_labels(dialect: Dialect, table: GainTable) -> list[str]:
    """Typed as in `label_series`: integers or booleans if all are, and otherwise text."""
    if len({type(label) for label in table.actions}) == 1 and not isinstance(table.actions[0], str):
        return [str(label).upper() for label in table.actions]
    return [dialect.text(str(label)) for label in table.actions]


def formula_cells(steps: Steps, table: Payoffs) -> list[str]:
    """The value of each of `table.formulas`, which must all be finite."""
    cells = [steps.let("formula", formula_sql(steps, formula, needed=True)) for _, _, formula in table.formulas]
    for cell in cells:
        steps.require(steps.dialect.is_finite(cell))
    return cells


def best_action(steps: Steps, policy: BayesPolicy, probabilities: Sequence[str], draw: str | None) -> str:
    tests = _branch_tests(steps, policy, draw)
    labels = action_labels(steps.dialect, policy.table)
    closed = closed_tests(steps, policy)
    payoffs = (gains.by_own_outcomes if policy.table.changes_outcome else gains for gains in policy.payoffs)
    actions = [_best(steps, gains, probabilities, labels, closed) for gains in payoffs]
    return case(list(zip(tests, actions, strict=False)), actions[-1])


def _best(
    steps: Steps, payoffs: Payoffs, probabilities: Sequence[str], labels: Sequence[str], closed: Mapping[int, str]
) -> str:
    dialect = steps.dialect
    constants = payoffs.constants
    parts: list[list[str]] = [[] for _ in labels]
    sizes: list[list[str]] = [[] for _ in labels]
    zero = dialect.number(0)
    tolerance = dialect.number(TIE_TOLERANCE)
    cells = [(c, a, dialect.number(constants[c, a])) for c, a in np.argwhere(constants)]
    cells += [(c, a, cell) for (c, a, _), cell in zip(payoffs.formulas, formula_cells(steps, payoffs), strict=True)]
    for c, a, cell in cells:
        parts[a].append(f"{probabilities[c]} * {cell}")
        sizes[a].append(f"({probabilities[c]} + {tolerance}) * abs({cell})")
    gains = [steps.let("gain", joined(part or [zero], " + ")) for part in parts]
    slacks = [steps.let("slack", f"{tolerance} * ({joined(size, ' + ')})") if size else zero for size in sizes]
    lows, highs = ([f"{gain} {sign} {slack}" for gain, slack in zip(gains, slacks, strict=True)] for sign in "-+")
    for a, test in closed.items():
        # With every action closed, no comparison holds, and the action is NULL.
        lows[a] = case([(test, dialect.number(-1e300))], lows[a])
        highs[a] = case([(f"NOT ({test})", highs[a])])
    enough = steps.let("enough", dialect.extreme("max", lows))
    return case([(f"{high} >= {enough}", label) for high, label in zip(highs, labels, strict=True)])


def _branch_tests(steps: Steps, policy: BayesPolicy, draw: str | None) -> list[str]:
    if not policy.randomised:
        return []
    if draw is None:
        raise InputError(
            "This rule is randomised, and SQL has no row numbers to draw from. "
            "Give --draw COL: a column of uniform random numbers from 0 to 1."
        )
    value = needed_number(steps, draw)
    steps.require(f"{value} BETWEEN 0 AND 1")
    return [f"{value} < {steps.dialect.number(branch.until)}" for branch in policy.branches[:-1]]


def closed_tests(steps: Steps, policy: Policy) -> dict[int, str]:
    """By action, the test for an override closing it, as in `closed_actions`. It also requires the amounts."""
    formula_cells(steps, policy.table)
    for limit in policy.limits.stated:
        # Python checks a limit's columns even where its price is 0.
        for part in limit.parts[:1]:
            formula_cells(steps, part)
    tests: dict[int, list[str]] = {}
    firsts: list[tuple[str, str]] = []
    last = []
    for override in policy.limits.overrides:
        matches = f"coalesce({steps.let('condition', formula_sql(steps, override.condition))}, 0) = 1"
        if override.yields:
            last.append((override.action, matches))
        elif override.always:
            firsts.append((matches, str(override.action)))
        else:
            tests.setdefault(override.action, []).append(matches)
    if firsts:
        forced = steps.let("forced", case(firsts, "-1"))
        for a in range(len(policy.table.actions)):
            tests.setdefault(a, []).append(f"{forced} NOT IN (-1, {a})")
    for action, matches in last:
        others = [joined(tests.get(a, ["FALSE"]), " OR ") for a in range(len(policy.table.actions)) if a != action]
        left = joined([f"NOT ({test})" for test in others], " OR ")
        tests.setdefault(action, []).append(steps.let("untried", f"({matches} AND ({left}))"))
    return {a: joined(test, " OR ") for a, test in tests.items()}
