"""Classes and actions are matched by name, never by position."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from gainwise._base.errors import InputError, listed, quoted, suggestion

Label: TypeAlias = str | int | bool

_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0+)?")
_TRUTH_VALUES = {"true": "1", "false": "0"}


def as_label(value: object) -> Label:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, int) or (isinstance(value, str) and value.strip()):
        return value
    raise InputError(f"{value!r} cannot name a class or an action. Use text, an integer or a boolean.")


def label_key(label: object) -> str:
    """What two spellings of one label share: spaces, letter case, 1 or 1.0 or TRUE make no difference."""
    text = unicodedata.normalize("NFC", " ".join(str(label).split()).casefold())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else _TRUTH_VALUES.get(text, text)


class LabelIndex:
    """Finds a label's position. An exact spelling wins, so "a" and "A" can both be labels."""

    def __init__(self, labels: Sequence[Label], what: str, source: str = "the gain table") -> None:
        self.labels = labels
        self._what = what
        self._source = source
        self._exact = {str(label): position for position, label in enumerate(labels)}
        self._loose: dict[str, int | None] = {}
        for position, label in enumerate(labels):
            key = label_key(label)
            self._loose[key] = None if key in self._loose else position

    def get(self, value: object) -> int | None:
        return self._exact.get(str(value).strip(), self._exact.get(str(value), self._loose.get(label_key(value))))

    def find(self, value: object, place: str) -> int:
        position = self.get(value)
        if position is None:
            raise InputError(f"{place}: {self.complaint(value)}")
        return position

    def find_each_once(self, values: Iterable[object], place: str) -> list[int]:
        positions = [self.find(value, place) for value in values]
        if len(set(positions)) < len(positions):
            twice = next(position for position in positions if positions.count(position) > 1)
            raise InputError(f"{place}: {quoted(self.labels[twice])} is named twice. Name each {self._what} once.")
        return positions

    def complaint(self, value: object) -> str:
        article = "an" if self._what[0] in "aeiou" else "a"
        cure = suggestion(value, self.labels) or f" Correct it, or add it to {self._source}."
        return f"{quoted(value)} is not {article} {self._what} in {self._source} ({listed(self.labels)}).{cure}"
