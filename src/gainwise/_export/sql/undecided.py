"""The cases that a rule cannot decide, as `_rule/undecided.py` defines them. They get NULL, or --otherwise."""

import math
from collections.abc import Iterator, Sequence

from gainwise._base.errors import listed, quoted
from gainwise._base.refusals import is_accepted
from gainwise._core.overrides import NO_ACTION_LEFT
from gainwise._export.sql.actions import action_labels, closed_tests
from gainwise._export.sql.columns import any_number
from gainwise._export.sql.formulas import formula_sql
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case, joined
from gainwise._rule.data import RuleData
from gainwise._rule.screening import IMPOSSIBLE
from gainwise._rule.undecided import is_waived, open_override


def guarded_action(steps: Steps, rule: RuleData, chosen: str, readable: str | None) -> tuple[str, str | None]:
    """The action, and under --otherwise the problem. `chosen` is for a sound case, which is `readable`."""
    dialect = steps.dialect
    limits = rule.policy.limits
    labels = action_labels(dialect, rule.table)
    closed = closed_tests(steps, rule.policy)
    impossible = {name: steps.let("impossible", test) for name, test in _impossible(steps, rule)}
    sound = [*filter(None, [readable]), *(f"NOT {test}" for test in impossible.values())]
    if not (sound or limits.overrides):
        return chosen, None if rule.otherwise is None else f"CAST(NULL AS {dialect.text_type})"
    is_open = [f"NOT ({closed[a]})" if a in closed else "TRUE" for a in range(len(labels))]

    # Where the overrides leave one action, no value matters but a false one that they read.
    asked = {column for override in limits.overrides for column in override.columns}
    trusted = [f"NOT {test}" for name, test in impossible.items() if name in asked]
    forced = [
        (joined([*trusted, is_open[a], *(f"({closed[b]})" for b in range(len(labels)) if b != a)], " AND "), label)
        for a, label in enumerate(labels)
        if a not in limits.metered_actions and all(b in closed for b in range(len(labels)) if b != a)
    ]
    action = case([(joined(sound, " AND "), chosen), *forced]) if sound else chosen
    causes = [(f"NOT coalesce({readable}, FALSE)", _UNREADABLE)] if readable else []
    causes += [(test, f"{quoted(name)}: {IMPOSSIBLE}") for name, test in impossible.items()]

    if unanswered := list(_unanswered(steps, rule, action := _named(steps, rule, action), labels)):
        action = _named(steps, rule, case([(f"NOT ({joined([test for test, _ in unanswered], ' OR ')})", action)]))
    if rule.otherwise is None:
        return action, None
    causes = [(f"{action} IS NOT NULL", "NULL"), *((test, dialect.text(text)) for test, text in (*causes, *unanswered))]
    problem = steps.let("problem", case(causes, dialect.text(NO_ACTION_LEFT)))
    allowed = f"({is_open[rule.otherwise]} OR NOT ({joined(is_open, ' OR ')}))"
    if rule.otherwise in limits.metered_actions and readable:
        allowed += f" AND {readable}"
    return case([(f"{problem} IS NULL", action), (allowed, labels[rule.otherwise])]), problem


_UNREADABLE = "a value is unreadable, or is missing where it is needed"


def _named(steps: Steps, rule: RuleData, action: str) -> str:
    """Under a name, if later steps read it."""
    read_again = rule.policy.limits.overrides or rule.otherwise is not None
    return steps.let("candidate", steps.dialect.sealed(action)) if read_again else action


def _impossible(steps: Steps, rule: RuleData) -> Iterator[tuple[str, str]]:
    """By column, a test that is never NULL."""
    number = steps.dialect.number
    for name, possible in rule.possible_values.items():
        if not is_accepted("range", name):
            value = any_number(steps, name)
            tests = [
                f"{value} {sign} {number(end)}"
                for sign, end in (("<", possible.low), (">", possible.high))
                if math.isfinite(end)
            ]
            tests += [f"{value} IN ({', '.join(map(number, possible.codes))})"] if possible.codes else []
            yield from [(name, f"coalesce({' OR '.join(tests)}, FALSE)")] if tests else ()


def _unanswered(steps: Steps, rule: RuleData, action: str, labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """For each override: the test that its condition has no value and could change the action, and the cause."""
    earlier: list[str] = []
    for override in rule.policy.limits.overrides:
        condition = steps.let("condition", formula_sql(steps, override.condition))
        if override.columns and not is_waived(override):
            changes = f"coalesce({action} {'<>' if override.always else '='} {labels[override.action]}, FALSE)"
            tests = [f"{condition} IS NULL", changes, *(earlier if override.always else ())]
            cause = f"{listed(map(quoted, override.columns))}: {open_override(override)}"
            yield f"({' AND '.join(tests)})", cause
        if override.always:
            earlier.append(f"coalesce({condition}, 0) <> 1")
