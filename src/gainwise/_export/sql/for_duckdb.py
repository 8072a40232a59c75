"""DuckDB."""

from collections.abc import Mapping, Sequence

from gainwise._data.spellings import PLAIN_NUMBER
from gainwise._export.sql.dialect import CONTROL, Dialect, Let
from gainwise._export.sql.syntax import FAN_OUT, batches, case, joined
from gainwise._models.terms import Tree

_TREES_IN_A_VALUE = 4
_BITS = 63
_PAST_ANY_BIN = 2**31 - 1


class DuckDb(Dialect):
    title = "DuckDB"
    most_values = 10_000
    most_characters = 50_000_000
    most_code = 8_000_000
    exclude = "EXCLUDE"
    tries_spelling = True

    def number(self, value: float) -> str:
        text = repr(float(value))
        return text if "e" in text else f"{text}e0"

    def is_stored_number(self, column: str) -> str:
        # Decimals and 32-bit floats go through text, so that 0.7 stays 0.7.
        return f"typeof({column}) IN ('DOUBLE', 'BIGINT', 'INTEGER', 'BOOLEAN')"

    def stored_number(self, column: str, otherwise: str) -> str:
        return case([(self.is_stored_number(column), f"nullif(TRY_CAST({column} AS DOUBLE), 'NaN')")], otherwise)

    def parsed_number(self, text: str) -> str:
        return f"TRY_CAST(regexp_extract({text}, '{PLAIN_NUMBER}') AS DOUBLE)"

    def element(self, values: Sequence[float], position: str) -> str:
        return f"CAST('{list(values)}' AS DOUBLE[])[{position} + 1]"

    def position(self, key: str, positions: Mapping[str, int]) -> str:
        plain = {text: at for text, at in positions.items() if not CONTROL.search(text)}
        if len(plain) <= 2 * FAN_OUT:
            return self._position_by_case(key, positions)
        # A cast to an ENUM looks in a hash table, where a MAP would be searched from end to end.
        code = f"enum_code(TRY_CAST({key} AS ENUM({', '.join(map(self.text, plain))})))"
        found = f"CAST('{list(plain.values())}' AS INTEGER[])[CAST({code} AS INTEGER) + 1]"
        return self._position_by_case(key, {text: at for text, at in positions.items() if text not in plain}, found)

    def mapped(self, texts: Sequence[str], name: str, expression: str) -> str:
        return f"[{expression} FOR {name} IN [{', '.join(texts)}]]"

    def named(self, text: str, name: str, expression: str) -> str:
        return self.item(self.mapped([text], name, expression), 0)

    def forest(self, trees: Sequence[Tree], bins: Mapping[int, str], let: Let) -> str:
        # One long sum takes three times as long to plan.
        few = batches(self._trees_as_cases(trees, bins, let), max(_TREES_IN_A_VALUE, len(trees) // 100))
        return joined([let("trees", joined(batch, "\n    + ")) for batch in few], " + ")

    def sealed(self, action: str) -> str:
        return f"unnest([{action}])"

    def _is_within(self, code: str, run: range, let: Let) -> str:
        # With the lower bins moved past the end, once for all trees, a split is one comparison.
        moved = let("moved", case([(f"{code} < {run[0]}", str(_PAST_ANY_BIN))], code)) if run[0] else code
        return f"{moved} <= {run[-1]}"

    def _is_among(self, code: str, codes: list[int], let: Let) -> str:
        # DuckDB turns a long IN into a join, which every row passes through whether it reaches the split or not.
        if len(codes) == 1:
            return f"{code} = {codes[0]}"
        if max(codes) >= _BITS:
            return f"list_contains(CAST('{codes}' AS INTEGER[]), {code})"
        bit = let("bit", case([(f"{code} < {_BITS}", f"CAST(1 AS BIGINT) << {code}")], "0"))
        return f"({bit} & {sum(1 << column for column in set(codes))}) <> 0"
