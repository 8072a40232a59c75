"""Reading limits as the user states them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from gainwise._base.errors import InputError, quoted
from gainwise._core.constraints import Constraint, ShareLimit
from gainwise._core.formula import check_typed_numbers
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import Override, in_order
from gainwise._core.rational import exact, share
from gainwise._core.statements import parse_limit, parse_override

# Keys are an action, a (class, action) pair, or "class:action".
AtMost: TypeAlias = Mapping[Any, Any]
Places: TypeAlias = Mapping[Any, Any]
Statements: TypeAlias = str | Sequence[str] | None


def read_limits(
    table: GainTable,
    *,
    at_most: AtMost | None = None,
    places: Places | None = None,
    confidence: object = None,
    minimax: bool = False,
    has_prior: bool = False,
    limit: Statements = None,
    always: Statements = None,
    never: Statements = None,
    batch: bool = False,
) -> Limits:
    """Only one `batch` can keep a total."""
    for option, given in (("at_most", at_most), ("places", places)):
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f'{option} must be a dictionary, such as {{"review": ...}}.')
    for flag, texts in (("--limit", limit), ("--always", always), ("--never", never)):
        for text in texts_in(texts):
            check_typed_numbers(text, flag)
    constraints = [share_limit(table, key, value) for key, value in (at_most or {}).items()]
    constraints += [_places_limit(table, key, value) for key, value in (places or {}).items()]
    constraints += [parse_limit(text, table) for text in texts_in(limit)]
    keys = [constraint.key for constraint in constraints]
    if twice := [constraint for constraint in constraints if keys.count(constraint.key) > 1]:
        raise InputError(f"{quoted(twice[0].topic)} has two limits. Keep the tighter one.")
    for constraint in constraints:
        if constraint.is_total and not batch:
            raise InputError(
                f"--limit: {quoted(constraint.text)} is a total, which only one batch can keep. "
                'Add "per day" with --time, or divide it by the number of cases and add "per case", or give it to '
                "decide."
            )
    overrides = [parse_override(text, table, always=True) for text in texts_in(always)]
    overrides += [parse_override(text, table, always=False) for text in texts_in(never)]
    return checked_limits(constraints, overrides, confidence, minimax=minimax, has_prior=has_prior)


def texts_in(*given: Statements) -> list[str]:
    found = [
        text for entry in given for text in (entry if isinstance(entry, list | tuple) else [entry]) if text is not None
    ]
    if not all(isinstance(text, str) for text in found):
        raise InputError('limit, always and never take text or a list of texts, such as ["decline if age < 18"].')
    return [*map(str, found)]


def checked_limits(
    constraints: Sequence[Constraint],
    overrides: Sequence[Override],
    confidence: object,
    *,
    minimax: bool,
    has_prior: bool,
) -> Limits:
    ordered = in_order({(x.always, x.action, x.condition): x for x in overrides}.values())
    if minimax and (stated := [limit for limit in constraints if limit.parts]):
        raise InputError(f"--minimax cannot keep {quoted(stated[0].text)}, since that depends on the prior. Drop one.")
    if minimax and has_prior:
        raise InputError("--minimax is for an unknown prior, and --prior gives one. Use one of them.")
    if minimax and not all(limit.by_class for limit in constraints):
        raise InputError("--minimax cannot keep a capacity, since a share of all cases depends on the prior. Drop one.")
    return Limits(tuple(constraints), _confidence(confidence, constraints), minimax, ordered)


def share_limit(table: GainTable, key: object, value: object) -> Constraint:
    if isinstance(key, str) and table.action_index.get(key) is None and ":" in key:
        # Labels may hold colons themselves, so prefer the split that names a class.
        splits = [(key[:at], key[at + 1 :]) for at, character in enumerate(key) if character == ":"]
        key = next((pair for pair in splits if table.class_index.get(pair[0]) is not None), splits[0])
    if not isinstance(key, tuple):
        action = table.action_index.find(key, "--at-most")
        return ShareLimit(table=table, action=action, bound=share(value, f"--at-most {key}"))
    if len(key) != 2:
        raise InputError(f"at_most: {key!r} must be an action or a (class, action) pair.")
    true_class = table.class_index.find(key[0], "--at-most")
    action = table.action_index.find(key[1], "--at-most")
    bound = share(value, f"--at-most {key[0]}:{key[1]}")
    return ShareLimit(table=table, action=action, true_class=true_class, bound=bound)


def _places_limit(table: GainTable, key: object, value: object) -> Constraint:
    count = exact(value, f"--places {key}")
    if count < 0 or count.denominator != 1 or "%" in str(value):
        raise InputError(f"--places {key}: {quoted(value)} is not a whole number. For a share, use --at-most.")
    return ShareLimit(
        table=table, action=table.action_index.find(key, "--places"), bound=Fraction(1), places=int(count)
    )


def _confidence(given: object, constraints: Sequence[Constraint]) -> float | None:
    if given is None:
        return None
    level = share(given, "--confidence")
    if not Fraction(1, 2) <= level < 1:
        raise InputError(f"--confidence: {quoted(given)} must be at least 50% and under 100%, such as 95%.")
    if not Limits(tuple(constraints)).rates:
        raise InputError(
            "--confidence guarantees a rate that only outcomes can show, and none is limited. "
            'Add --at-most CLASS:ACTION=5%, or --limit "share(CLASS if ACTION) <= 5%".'
        )
    return float(level)
