"""The user's own wording for reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.text import name_key
from gainwise._core.gains import GainTable
from gainwise._data.cells import Rectangle, read_beside
from gainwise._data.options import ReadOptions
from gainwise._data.spellings import category_key
from gainwise._data.table import Tabular, is_file

ReasonCodes: TypeAlias = Tabular | Mapping[str, str]

_SCOPES = ("action", "instead_of")
_QUOTES = "Put quotes around a wording that holds the separator."
_LAYOUT = "Give it the columns column and reason, and perhaps action and instead_of."


@dataclass(frozen=True)
class ReasonCode:
    name: str  # of a column, an override or a limit
    text: str
    action: int | None  # only for cases that got this action
    instead_of: int | None  # and whose best other action is this one


def read_reason_codes(
    source: ReasonCodes, names: Sequence[str], unread: Sequence[str], table: GainTable, reading: ReadOptions
) -> list[ReasonCode]:
    """`names` can be reasons. `unread` are the cases' other columns, which a standing list of codes may cover too."""
    if isinstance(source, Mapping) and all(isinstance(text, str | int) for text in source.values()):
        source = {"column": [*map(str, source)], "reason": [*map(str, source.values())]}
    cells = read_beside(source, reading)
    cells = cells if is_file(source) else replace(cells, name="the reason codes")
    known = {name_key(name): name for name in (*unread, *names)} | {name: name for name in names}
    subject, wording, scopes = _headings(cells, known)
    codes: dict[tuple[str, int | None, int | None], ReasonCode] = {}
    wordings: dict[str, str] = {}
    for number, row in enumerate(cells.rows):
        place = cells.place(number, subject)
        name = known.get(row[subject], known.get(name_key(row[subject])))
        if name is None:
            cure = suggestion(row[subject], names) or " Correct it, or remove the row."
            raise InputError(f"{place}: the rule has no column {quoted(row[subject])}. It has {listed(names)}.{cure}")
        if not row[wording]:
            raise InputError(f"{cells.place(number, wording)}: {quoted(name)} has no wording. Write it there.")
        action, rival = (
            table.action_index.find(row[at], cells.place(number, at)) if at is not None and row[at] else None
            for at in scopes
        )
        code = ReasonCode(name, wordings.setdefault(category_key(row[wording]), row[wording]), action, rival)
        if codes.setdefault((name, action, rival), code) != code:
            raise InputError(
                f"{place}: {quoted(name)} has two wordings. Keep one, or say under action which decisions each is for."
            )
    worded = {code.name for code in codes.values()}
    if bare := [name for name in names if name not in worded]:
        note(f"{cells.name} has no wording for {listed(map(quoted, bare))}, so those reasons keep their names.")
    return [code for code in codes.values() if code.name in names]


def _headings(cells: Rectangle, known: Mapping[str, str]) -> tuple[int, int, list[int | None]]:
    """Where the names, the wording and the two scopes are. With only two other columns, their order settles it."""
    keys = [name_key(text).replace(" ", "_").replace("-", "_") for text in cells.header]
    if "" in keys:
        row = next(number for number, row in enumerate(cells.rows) if row[keys.index("")])
        raise InputError(
            f"{cells.name}, row {cells.row_numbers[row]}: {quoted(cells.rows[row][keys.index('')])} is in a column "
            f"with no name. {_QUOTES}"
        )
    rest = [at for at, key in enumerate(keys) if key not in _SCOPES]
    if "column" not in keys and name_key(cells.header[0]) in known:
        cure = _QUOTES if len(keys) > 2 and cells.row_numbers[0] > 2 else _LAYOUT
        raise InputError(f"{cells.name}: the code for {quoted(cells.header[0])} has no names above its cells. {cure}")
    subject = keys.index("column") if "column" in keys else next(iter(rest), 0)
    others = [at for at in rest if at != subject]
    wording = [at for at in others if keys[at] == "reason"] or others
    if len(wording) != 1:
        raise InputError(f"{cells.name}: it is not clear which of {listed(cells.header)} is the wording. {_LAYOUT}")
    for text in (cells.header[at] for at in others if at != wording[0]):
        # Leaving out a misspelt scope would give a wording to the wrong decisions.
        if close := suggestion(text, _SCOPES):
            raise InputError(f"{cells.name}: {quoted(text)} is not a column of reason codes.{close} Rename it.")
        note(f"{cells.name}: left out the column {quoted(text)}.")
    return subject, wording[0], [keys.index(scope) if scope in keys else None for scope in _SCOPES]
