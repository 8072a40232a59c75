"""A rule's columns as ONNX inputs: their numbers, bins and answers. A missing value is NaN, or an empty string."""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from gainwise._base.arrays import blocks
from gainwise._base.errors import InputError, quoted
from gainwise._core.inputs import Reading
from gainwise._data.roles import answers_by_key
from gainwise._data.spellings import ANY_MISSING, PLAIN_NUMBER, TRUTH_VALUES, category_key, folded
from gainwise._export.onnx.graph import OnnxGraph, any_of
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._rule.data import RuleData
from gainwise._rule.fields import Field

_BLANK = r"[ \t\r\n\x{a0}]"
_KEYS_IN_A_PATTERN = 200


class Columns:
    def __init__(self, graph: OnnxGraph, rule: RuleData, fields: Sequence[Field]) -> None:
        self.graph = graph
        self._given: dict[str, Any] = {x.name: graph.input(x.name, "O" if x.kind == "text" else "f") for x in fields}
        self._missing = [*map(category_key, rule.recipe.missing)]
        first = self._given[fields[0].name]
        self.never: Any = graph.node("Expand", "b", False, graph.node("Shape", "i", first))
        self.zeros: Any = graph.tensor(self.never, "f")
        self.faults: list[Any] = []  # each is true for a case with a value that cannot be read

    def numbers(self, name: str) -> Any:
        given = self._given[name]
        if given.kind == "O":
            raise InputError(
                f"The rule reads {quoted(name)} as text and as a number, and an ONNX input is only one of them."
            )
        codes = [float(key) for key in self._missing if re.match(PLAIN_NUMBER, key)]
        self.faults.append(infinite := abs(given) == np.inf)
        return np.where(any_of([given == code for code in codes], infinite), np.nan, given)

    def booleans(self, name: str) -> Any:
        if self._given[name].kind == "O":
            values = self.looked_up(name, dict.fromkeys(ANY_MISSING, np.nan) | TRUTH_VALUES, 2.0)
        else:
            values = self.numbers(name)
        self.faults.append(wrong := ~((values == 0) | (values == 1) | np.isnan(values)))
        return np.where(wrong, np.nan, values)

    def bins(self, bins: Bins) -> Any:
        graph = self.graph
        if bins.kind == "text":
            codes = self.looked_up(bins.name, bins.bin_by_key, UNSEEN_BIN)
            for text, code in bins.twins.items():
                codes = graph.where(graph.node("Equal", "b", self._given[bins.name], text), code, codes)
            return codes
        values = self.numbers(bins.name) if bins.kind == "number" else self.booleans(bins.name)
        codes = self.zeros + FIRST_BIN
        if bins.edges:
            codes = codes + (values.upright() >= np.array(bins.edges)).reduced("Sum").column(0)
        for code, special in zip(bins.special_bins, bins.specials, strict=True):
            codes = np.where(values == special, code, codes)
        if bins.flag:
            codes = np.where((values == 0) | (values == 1), codes, UNSEEN_BIN)
        return np.where(np.isnan(values), MISSING_BIN, codes)

    def answer(self, reading: Reading) -> Any:
        if reading.asks == "true":
            return self.booleans(reading.column)
        if self._given[reading.column].kind == "O":
            return self.looked_up(reading.column, answers_by_key(reading), 0.0)
        values = self.numbers(reading.column)
        if reading.asks == "missing":
            return self.zeros + np.isnan(values)
        named = (key for key, answer in answers_by_key(reading).items() if answer == 1 and re.match(PLAIN_NUMBER, key))
        return np.where(np.isnan(values), np.nan, any_of([values == float(key) for key in named], self.never))

    def looked_up(self, name: str, by_key: Mapping[str, float], default: float) -> Any:
        """ONNX cannot fold a string's case, so each bit of its place in the table comes from a regular expression."""
        by_key = {**by_key, **dict.fromkeys(self._missing, by_key[""])}
        values, places = np.unique([default, *by_key.values()], return_inverse=True)
        numbers = places[1:] ^ places[0]
        place = self.zeros
        for bit in range(int(len(values) - 1).bit_length()):
            keys = [key for key, number in zip(by_key, numbers, strict=True) if number >> bit & 1]
            patterns = (_pattern(keys[rows]) for rows in blocks(len(keys), _KEYS_IN_A_PATTERN))
            matches = [self.graph.node("RegexFullMatch", "b", self._given[name], pattern=x) for x in patterns]
            place = place + 2**bit * any_of(matches, self.never)
        size = 2 ** int(len(values) - 1).bit_length()
        return self.graph.take(np.resize(values, size)[np.arange(size) ^ places[0]].astype(np.float64), place)


def _pattern(keys: Sequence[str]) -> str:
    """In RE2's syntax: every text whose `category_key` is one of these."""
    invisible = f"{_one_of(_spellings()[''])}*"
    outer = f"(?:{_BLANK}|{_one_of(_spellings()[''])})*"

    def written(piece: str) -> str:
        if piece == " ":
            return f"(?:{_one_of(_spellings()[' '])}{invisible})+"
        if piece.startswith("ss"):
            # Any two neighbours of a run may be one sharp s.
            one, two = (f"{_one_of(_spellings()[x])}{invisible}" for x in ("s", "ss"))
            return (
                f"(?:{one}{written(piece[1:])}|{two}{written(piece[2:]) if piece[2:] else ''})"
                if len(piece) < 8
                else one * len(piece)
            )
        dot = r"\x{307}?" * (piece == "i")
        return f"{_one_of(_spellings().get(piece, piece))}{invisible}{dot}"

    return f"{outer}(?:{'|'.join(''.join(map(written, re.findall('(?s)s+|.', key))) for key in keys)}){outer}"


def _one_of(letters: str) -> str:
    return "[" + "".join(x if x.isalnum() and x.isascii() else f"\\x{{{ord(x):x}}}" for x in letters) + "]"


@cache
def _spellings() -> dict[str, str]:
    """For each folded letter that has other forms, all of them."""
    found: dict[str, str] = defaultdict(str)
    for letter in map(chr, range(min(sys.maxunicode, 0x1F000))):
        if (key := folded(letter)) != letter:
            found[key] += letter
    return {key: letters + key * (len(key) == 1) for key, letters in found.items()}
