"""SQLite 3.38 or later, with its mathematical functions."""

import json
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import ClassVar

from gainwise._export.sql.dialect import Dialect, Let
from gainwise._export.sql.syntax import FAN_OUT, batches, case, searched

_REPLACES_IN_A_STEP = 12
_KEYS_IN_A_BUCKET = 32


class Sqlite(Dialect):
    title = "SQLite"
    most_values = 2_000
    most_characters = most_code = 100_000_000
    fence = " LIMIT 1 OFFSET 0"
    has_arrays = False
    infinity = "9e999"
    character_function = "char"
    extremes: ClassVar[Mapping[str, str]] = {"min": "min", "max": "max"}

    def number(self, value: float) -> str:
        # SQLite rounds twice as it parses, which can move a decimal that lies almost halfway between two floats.
        shortest = repr(float(value))
        safe = abs(Fraction(shortest) - Fraction(value)) <= math.ulp(value) / 4
        return shortest if safe else f"{value:.17e}"

    def is_stored_number(self, column: str) -> str:
        return f"typeof({column}) NOT IN ('text', 'blob')"

    def stored_number(self, column: str, otherwise: str) -> str:
        return case([(self.is_stored_number(column), f"CAST({column} AS REAL)")], otherwise)

    def parsed_number(self, text: str) -> str:
        # Compared with a number, text is converted only if all of it is a number; CAST alone would read "12kg" as 12.
        return case([(f"CAST({text} AS NUMERIC) = {text}", f"CAST({text} AS REAL)")])

    def translated(self, text: str, letters: Mapping[str, str], let: Let) -> str:
        # The built-in lower() knows only ASCII, and there is no translate().
        others = [pair for pair in letters.items() if not pair[0].isascii()]
        for number, batch in enumerate(batches(others, _REPLACES_IN_A_STEP)):
            text = let("text", text) if number else text
            for capital, small in batch:
                text = f"replace({text}, {self.text(capital)}, {self.text(small)})"
        return f"lower({text})"

    def element(self, values: Sequence[float], position: str) -> str:
        texts = [self.number(value) for value in values]
        if len(texts) <= 2 * FAN_OUT:
            return case([(str(at), text) for at, text in enumerate(texts)], of=position)
        # Preparing a statement takes time quadratic in its distinct constants, so a long table is a single one.
        width = max(map(len, texts))
        packed = "".join(text.ljust(width) for text in texts)
        return f"CAST(substr(CAST('{packed}' AS BLOB), {position} * {width} + 1, {width}) AS REAL)"

    def position(self, key: str, positions: Mapping[str, int]) -> str:
        if len(positions) <= 4 * FAN_OUT:
            return self._position_by_case(key, positions)
        buckets = list(batches(sorted(positions), _KEYS_IN_A_BUCKET))
        objects = [json.dumps({text: positions[text] for text in bucket}, ensure_ascii=False) for bucket in buckets]
        bucket = searched(key, [self.text(bucket[0]) for bucket in buckets[1:]], [*map(self.text, objects)])
        return f"(SELECT value FROM json_each({bucket}) WHERE key = {key})"
