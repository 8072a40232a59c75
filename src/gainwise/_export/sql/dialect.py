"""What differs between engines. The defaults are plain SQL; each engine overrides what it does better or otherwise."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, TypeAlias

from gainwise._base.errors import InputError
from gainwise._data.spellings import BLANKS
from gainwise._export.sql.syntax import case, combined, joined, searched
from gainwise._export.sql.trees import left_bins, tree_as_case
from gainwise._models.terms import Split, Tree

# Names an expression, so that it is computed once for each row: `let(hint, expression)`.
Let: TypeAlias = Callable[[str, str], str]

# A terminal or an editor would act on these or change them, so they are written as codes.
CONTROL = re.compile(r"([\x00-\x1f\x7f-\xa0])")


class Dialect(ABC):
    title: ClassVar[str]
    text_type: ClassVar[str] = "TEXT"
    most_values: ClassVar[int]  # that one step may yield
    most_characters: ClassVar[int]
    most_code: ClassVar[int]  # characters outside quotes: what the engine has to plan and compile
    # The word that drops columns from `*`. Engines without one work inside a subquery for each row.
    exclude: ClassVar[str | None] = None
    # Ends a step, to keep the planner from copying its expressions into every place that reads them.
    fence: ClassVar[str] = ""
    # Whether to look for a category as it is spelled first, because trimming and translating cost far more.
    tries_spelling: ClassVar[bool] = False
    has_arrays: ClassVar[bool] = True
    infinity: ClassVar[str] = "CAST('Infinity' AS DOUBLE)"
    character_function: ClassVar[str] = "chr"
    search_function: ClassVar[str] = "instr"
    extremes: ClassVar[Mapping[str, str]] = {"min": "least", "max": "greatest"}

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"{self.title} cannot hold the name {name!r}. Rename it.")
        return '"' + name.replace('"', '""') + '"'

    def as_compared(self, name: str) -> str:
        """What the engine takes a name to be: most pay no heed to letter case."""
        return name.lower()

    def text(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"SQL cannot hold {text[:80]!r}, which has a NUL character. Clean it, and fit again.")
        return self._text(text)

    def _text(self, text: str) -> str:
        pieces = [
            f"{self.character_function}({ord(piece)})" if CONTROL.match(piece) else "'" + piece.replace("'", "''") + "'"
            for piece in CONTROL.split(text)
            if piece
        ]
        return joined(pieces or ["''"], " || ")

    @abstractmethod
    def number(self, value: float) -> str:
        """A 64-bit float, never an integer or a decimal."""

    @abstractmethod
    def is_stored_number(self, column: str) -> str:
        """Whether `stored_number` reads the column's type. Any other type is read through its text."""

    @abstractmethod
    def stored_number(self, column: str, otherwise: str) -> str:
        """A 64-bit float, or NULL for NaN. It must compile whatever the column's type.

        `otherwise` serves for other types, and with `has_arrays` it is NULL for a stored number.
        """

    @abstractmethod
    def parsed_number(self, text: str) -> str:
        """Text that is a PLAIN_NUMBER as a 64-bit float, and NULL for any other. It never fails."""

    @abstractmethod
    def element(self, values: Sequence[float], position: str) -> str:
        """`values[position]`, counted from 0; NULL for NULL."""

    @abstractmethod
    def position(self, key: str, positions: Mapping[str, int]) -> str:
        """`positions[key]`, or NULL, without comparing the key with each in turn."""

    def mapped(self, texts: Sequence[str], name: str, expression: str) -> str:
        """An array of the expression's values, with each text in turn under the name. Only if it `has_arrays`."""
        # Where all are NULL there is nothing to do, and an item past the array's end is NULL too.
        some = f"nullif(ARRAY[{', '.join(texts)}], array_fill(NULL::text, ARRAY[{len(texts)}]))"
        return f"ARRAY(SELECT {expression} FROM unnest({some}) AS {name})"

    def item(self, array: str, position: int) -> str:
        """Of what `mapped` gives, counted from 0."""
        return f"{array}[{position + 1}]"

    def named(self, text: str, name: str, expression: str) -> str:
        """The expression, with the text under the name. Unlike a step, it costs nothing in a branch not taken."""
        return f"(SELECT {expression} FROM (SELECT {text} AS {name}{self.fence}) AS gw_named)"

    def trimmed(self, column: str) -> str:
        """A column of any type as text without outer blanks; empty for NULL."""
        return f"trim(coalesce(CAST({column} AS {self.text_type}), ''), {self.text(BLANKS)})"

    def stripped(self, text: str, leading: str, trailing: str) -> str:
        """Without any of these characters at its start, or those at its end."""
        return f"rtrim(ltrim({text}, {self.text(leading)}), {self.text(trailing)})"

    def spelled(self, column: str) -> str:
        """`trimmed`, with a float that is a whole number written as Python writes it: 7.0."""
        return self.trimmed(column)

    def plain_key(self, column: str) -> str:
        """Enough of `category_key` to recognise numbers, truth values and spellings of missing."""
        return f"lower({self.trimmed(column)})"

    def translated(self, text: str, letters: Mapping[str, str], let: Let) -> str:
        """The text with each of these characters replaced by other text, which may be empty."""
        for sign in (sign for sign, new in letters.items() if len(new) > 1):
            text = f"replace({text}, {self.text(sign)}, {self.text(letters[sign])})"
        # translate() drops the characters that have no counterpart, so those come last.
        old = sorted((sign for sign, new in letters.items() if len(new) < 2), key=lambda sign: not letters[sign])
        return f"translate({text}, {self.text(''.join(old))}, {self.text(''.join(map(letters.__getitem__, old)))})"

    def edges_below(self, value: str, edges: Sequence[float]) -> str:
        """How many of the ascending edges are at or below the value."""
        return searched(value, [self.number(edge) for edge in edges], [str(count) for count in range(len(edges) + 1)])

    def forest(self, trees: Sequence[Tree], bins: Mapping[int, str], let: Let) -> str:
        """The sum of the trees' leaves, given the name of each column's bin."""
        return joined(self._trees_as_cases(trees, bins, let), "\n    + ")

    def sealed(self, action: str) -> str:
        """The last step, in a form that a user's filter on the action cannot be pushed through."""
        return action

    def extreme(self, which: str, parts: Sequence[str]) -> str:
        """The "min" or "max" of parts that are not NULL."""
        return combined(parts, lambda batch: f"{self.extremes[which]}({', '.join(batch)})")

    def is_finite(self, value: str) -> str:
        # Engines that have NaN sort it above infinity.
        return f"abs({value}) <= {self.number(sys.float_info.max)}"

    def _trees_as_cases(self, trees: Sequence[Tree], bins: Mapping[int, str], let: Let) -> list[str]:
        def goes_left(split: Split) -> str:
            code = bins[split.column]
            (run, others) = left_bins(split)
            tests = [self._is_within(code, run, let)] if run else []
            return " OR ".join([*tests, self._is_among(code, others, let)] if others else tests) or "1 = 0"

        return [tree_as_case(tree, goes_left, self.number) for tree in trees]

    def _is_within(self, code: str, run: range, let: Let) -> str:
        return f"{code} <= {run[-1]}" + (f" AND {code} >= {run[0]}" if run[0] else "")

    def _is_among(self, code: str, codes: list[int], let: Let) -> str:
        return f"{code} IN ({', '.join(map(str, codes))})"

    def _respelled(self, column: str, is_float: str, value: str) -> str:
        digits = f"CAST(CAST({value} AS BIGINT) AS {self.text_type}) || '.0'"
        whole = case([(f"abs({value}) < 1e15 AND {value} = floor({value})", digits)])
        return f"coalesce({case([(is_float, whole)])}, {self.trimmed(column)})"

    def _position_by_case(self, key: str, positions: Mapping[str, int], otherwise: str | None = None) -> str:
        return case([(self.text(text), str(at)) for text, at in positions.items()], otherwise, of=key)
