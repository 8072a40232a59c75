"""An error as the page shows it: the command line's words, with a button for each cure that they name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import gainwise as gw
from gainwise._app.settings import ROLES
from gainwise._base.errors import quoted

_FLAG = re.compile(r'"[^"]*"|--([a-z][a-z-]+)')
_CHOICES = {
    "decimal": {"point": "1,234 is over a thousand", "comma": "1,234 is a little over one"},
    "date-order": {"dmy": "The day comes first", "mdy": "The month comes first"},
}
_OF_A_COLUMN = ("leak", "id", "range", "currency", "taken")  # the checks that leaving the column out would satisfy


class Cure(NamedTuple):
    label: str
    edit: str
    value: str


@dataclass(frozen=True)
class Refusal:
    text: str
    column: str | None = None
    cures: Sequence[Cure] = ()


def refusals(error: gw.InputError, actions: Sequence[str] = (), *, training: bool = True) -> list[Refusal]:
    """`actions` are those that `otherwise` may name. Only the `training` cases' columns can be given other jobs."""
    return [Refusal(str(x), x.column, _cures(x, actions, training)) for x in error.parts or (error,)]


def _cures(error: gw.InputError, actions: Sequence[str], training: bool) -> list[Cure]:
    named = dict.fromkeys(_FLAG.findall(str(error)))
    cures = []
    for column in error.columns[:3] if training else ():
        roles = (flag for flag in named if flag in ROLES and flag != "truth" and error.kind != "input")
        cures += [Cure(f"Use {quoted(column)} as: {ROLES[role].lower()}", f"role.{role}", column) for role in roles]
        if "ignore" in named or error.kind in _OF_A_COLUMN:
            cures.append(Cure(f"Leave out {quoted(column)}", "role.ignore", column))
    for flag in (flag for flag in named if flag in _CHOICES):
        cures += [Cure(label, f"reading.{flag.replace('-', '_')}", x) for x, label in _CHOICES[flag].items()]
    if error.kind == "gains" and (meant := next((x for x in ("losses", "gains") if x in named), None)):
        cures.append(Cure(f"They are {meant}", "sense", meant))
    if "otherwise" in named:
        cures += [Cure(f"Give such cases {quoted(action)}", "otherwise", action) for action in actions]
    if "no-limits" in named:
        cures.append(Cure("Drop the saved rule's limits and overrides", "no_limits", "on"))
    if "on-average" in named:
        cures.append(Cure("Keep the limits only on average", "on_average", "on"))
    if "accept" in named and error.kind != "input":
        entries = [f"{error.kind}:{column}" for column in error.columns] or [error.kind]
        cures.append(Cure("It is right: go on", "accept", "\n".join(entries)))
    return cures
