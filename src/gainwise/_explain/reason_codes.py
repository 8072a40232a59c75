"""The user's own wording for reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Self, TypeAlias

import numpy as np

from gainwise._base.arrays import IntMatrix, IntVector
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.text import name_key
from gainwise._core.gains import GainTable
from gainwise._data.cells import Rectangle, read_beside
from gainwise._data.options import ReadOptions
from gainwise._data.spellings import category_key
from gainwise._data.table import Tabular, is_file
from gainwise._models.binning.bins import MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.names import bin_name

ReasonCodes: TypeAlias = Tabular | Mapping[str, str]

AT_RANDOM = "drawn at random"
_SCOPES = ("action", "instead_of", "bin")
_QUOTES = "Put quotes around a wording that holds the separator."
_LAYOUT = "Give it the columns column and reason, and perhaps action, instead_of and bin."


@dataclass(frozen=True)
class ReasonCode:
    name: str  # of a column, an override or a limit
    text: str
    action: int | None  # only for cases that got this action
    instead_of: int | None  # and whose action is set against this one
    bin: int | None  # and that are in this bin of the column


@dataclass(frozen=True, eq=False)
class Wording:
    """How one name is worded, as positions among all the texts."""

    variants: IntVector  # by bin
    texts: IntMatrix  # by variant, and by the pair of an action and its rival

    @classmethod
    def of(cls, name: str, bins: Bins | None, given: list[ReasonCode], actions: int, texts: dict[str, int]) -> Self:
        """New texts are added to `texts`."""
        own = sorted(
            (x for x in given if x.name == name), key=lambda x: (x.action is not None, x.instead_of is not None)
        )

        def worded(bin: int | None, otherwise: IntMatrix) -> IntMatrix:
            words = otherwise.copy()
            for code in (code for code in own if code.bin == bin):
                scope = tuple(slice(None) if at is None else at for at in (code.action, code.instead_of))
                words[scope] = texts.setdefault(code.text, len(texts))
            return words

        usual = worded(None, np.full((actions, actions), texts.setdefault(name, len(texts)), dtype=np.uint32))
        by_bin = {code.bin: usual for code in own if code.bin is not None}
        if bins is not None:
            known = [*texts]
            said, places = np.unique(usual, return_inverse=True)
            missing = [texts.setdefault(f"{known[at]} (missing)", len(texts)) for at in said.tolist()]
            by_bin[MISSING_BIN] = np.array(missing, dtype=np.uint32)[places].reshape(usual.shape)
        variants = np.zeros(bins.size if bins else 0, dtype=np.intp)
        variants[[*by_bin]] = np.arange(1, len(by_bin) + 1)
        return cls(variants, np.array([usual, *starmap(worded, by_bin.items())]).reshape(len(by_bin) + 1, -1))

    def for_cases(self, codes: IntVector | None, pairs: IntVector) -> IntVector:
        return self.texts.take(pairs if codes is None else (self.variants * self.texts.shape[1]).take(codes) + pairs)


def read_reason_codes(
    source: ReasonCodes,
    names: Sequence[str],
    unread: Sequence[str],
    bins: Mapping[str, Bins],
    table: GainTable,
    reading: ReadOptions,
) -> list[ReasonCode]:
    """`names` can be reasons. `unread` are the cases' other columns, which a standing list of codes may cover too."""
    if isinstance(source, Mapping) and all(isinstance(text, str | int) for text in source.values()):
        source = {"column": [*map(str, source)], "reason": [*map(str, source.values())]}
    cells = read_beside(source, reading)
    cells = cells if is_file(source) else replace(cells, name="the reason codes")
    known = {name_key(name): name for name in (*unread, *names)} | {name: name for name in names}
    subject, wording, (*scopes, bin_at) = _headings(cells, known)
    codes: dict[tuple[object, ...], ReasonCode] = {}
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
        in_bin = None
        if bin_at is not None and row[bin_at] and name in names:
            in_bin = _bin_named(row[bin_at], bins.get(name), cells.place(number, bin_at))
        code = ReasonCode(name, wordings.setdefault(category_key(row[wording]), row[wording]), action, rival, in_bin)
        if codes.setdefault((name, action, rival, in_bin), code) != code:
            raise InputError(
                f"{place}: {quoted(name)} has two wordings. Keep one, or say under action which decisions each is for."
            )
    # Only exploring gives that reason, and its name says it already.
    worded = {AT_RANDOM, *(code.name for code in codes.values())}
    if bare := [name for name in names if name not in worded]:
        note(f"{cells.name} has no wording for {listed(map(quoted, bare))}, so those reasons keep their names.")
    return [code for code in codes.values() if code.name in names]


def _bin_named(text: str, bins: Bins | None, place: str) -> int:
    if bins is None:
        raise InputError(f"{place}: that reason has no bins. Leave the cell empty.")
    names = {bin_name(bins, code, digits): code for digits in (12, 6) for code in range(bins.size)}
    known = bins.bin_by_key | {category_key(name): code for name, code in names.items()}
    if (code := known.get(category_key(text), known.get(f"code {text}"))) is None:
        shown = [quoted(name) for name, code in names.items() if code != UNSEEN_BIN]
        raise InputError(f"{place}: {quoted(bins.name)} has no bin {quoted(text)}. Name one of {listed(shown)}.")
    return code


def _headings(cells: Rectangle, known: Mapping[str, str]) -> tuple[int, int, list[int | None]]:
    """Where the names, the wording and the scopes are. With only two other columns, their order settles it."""
    keys = cells.header_keys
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
