"""PostgreSQL. Tables and trees are constants, so that its JIT compiler sees little code however large the rule."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain

from gainwise._data.spellings import BLANKS
from gainwise._export.sql.dialect import CONTROL, Dialect, Let
from gainwise._export.sql.syntax import case
from gainwise._export.sql.trees import Nodes
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.terms import Tree

# A PLAIN_NUMBER that fits the type numeric, unless it is very long. With no group, substring() gives all of it.
_NUMERIC = "^[-+]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:e[-+]?0*[0-9]{1,4})?$"
_DIGITS = "^-?[0-9]+[.]?[0-9]*$"  # most numbers, and in range unless they are very long
_LONGEST_NAME = 63  # bytes. The rest of a longer name is dropped.
# A cast to float8 fails outside this range, where other engines give 0 or infinity.
_FLOAT_RANGE = "'{2.4703282292062328e-324,1.7976931348623158e308}'::numeric[]"


class Postgres(Dialect):
    title = "PostgreSQL"
    most_values = 1_600
    most_characters = 100_000_000
    most_code = 2_000_000
    fence = " OFFSET 0"
    search_function = "strpos"
    infinity = "'Infinity'::float8"

    def _text(self, text: str) -> str:
        # E'...' means the same whatever standard_conforming_strings is.
        escaped = CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\\", "\\\\"))
        return ("'" if escaped == text else "E'") + escaped.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        return f"{float(value)!r}::float8"

    def as_compared(self, name: str) -> str:
        return name.encode()[:_LONGEST_NAME].decode(errors="ignore")

    def trimmed(self, column: str) -> str:
        # concat() writes a value as COPY does, where a cast would write an address as 192.0.2.1/32.
        return f"trim(concat({column}), {self.text(BLANKS)})"

    def plain_key(self, column: str) -> str:
        return f'lower({self.trimmed(column)} COLLATE "C")'

    def spelled(self, column: str) -> str:
        is_float = _has_type(column, "float8,float4")
        return self._respelled(column, is_float, _float_if(is_float, column))

    def is_stored_number(self, column: str) -> str:
        short = f"{_has_type(column, 'numeric')} AND length({column}::text) < 255"
        return f"({_has_type(column, 'float8,float4,int2,int4,int8,money')} OR {short})"

    def stored_number(self, column: str, otherwise: str) -> str:
        is_money = _has_type(column, "money")
        money = f"({case([(is_money, f'{column}::text')])})::money::numeric::float8"
        plain = _float_if(f"{self.is_stored_number(column)} AND NOT {is_money}", column)
        return f"coalesce(nullif({plain}, 'NaN'), {money}, {otherwise})"

    def parsed_number(self, text: str) -> str:
        size = f"width_bucket(abs(substring({text}, '{_NUMERIC}')::numeric), {_FLOAT_RANGE})"
        careful = case([("0", "0"), ("1", f"{text}::float8")], of=case([(f"length({text}) < 5000", size)]))
        return case([(f"octet_length({text}) < 255 AND {text} ~ '{_DIGITS}'", f"{text}::float8")], careful)

    def element(self, values: Sequence[float], position: str) -> str:
        return f"({_array(values, 'float8')})[{position} + 1]"

    def position(self, key: str, positions: Mapping[str, int]) -> str:
        for text in positions:
            self.text(text)  # refuses what jsonb would
        return f"({self.text(json.dumps(positions, ensure_ascii=False))}::jsonb ->> {key})::int"

    def edges_below(self, value: str, edges: Sequence[float]) -> str:
        return f"width_bucket({value}, {_array(map(float, edges), 'float8')})"

    def forest(self, trees: Sequence[Tree], bins: Mapping[int, str], let: Let) -> str:
        nodes = Nodes.of(trees, bins)
        code = f"{let('bins', 'ARRAY[' + ', '.join(nodes.bins) + ']')}[place[node]]"
        arrays = {
            "place": nodes.column,
            "up_to": nodes.up_to,
            "also": chain.from_iterable(nodes.also),
            "also_from": accumulate(map(len, nodes.also), initial=1),
            "on_left": nodes.left,
            "on_right": nodes.right,
        }
        splits = ",\n        ".join(f"{_array(values, 'int')} AS {name}" for name, values in arrays.items())
        # The cheap tests come first, because a slice is a copy. The roots are in a subquery: if the planner
        # could count them, it would overrate the walk and spend seconds compiling the query for a handful of rows.
        return f"""(WITH RECURSIVE walk(node) AS (
      SELECT unnest((SELECT {_array(nodes.roots, "int")}))
      UNION ALL
      SELECT CASE WHEN {code} BETWEEN {FIRST_BIN} AND up_to[node]
        OR also_from[node] < also_from[node + 1] AND {code} = ANY (also[also_from[node]:also_from[node + 1] - 1])
        THEN on_left[node] ELSE on_right[node] END
      FROM walk, (SELECT {splits}) AS splits
      WHERE node > 0)
    SELECT sum(({_array(nodes.leaves, "float8")})[-node]) FROM walk WHERE node < 0)"""


def _has_type(column: str, types: str) -> str:
    return f"pg_typeof({column}) = ANY ('{{{types}}}'::regtype[])"


def _float_if(condition: str, column: str) -> str:
    """Through text, which every type casts to, and which keeps every digit.

    A view's column may be a constant, and the planner casts a constant even in a branch that is never taken (the
    manual, 4.2.14). It cannot work out a condition that calls pg_typeof, so this cast waits for the row.
    """
    return f"({case([(condition, f'{column}::text')])})::float8"


def _array(values: Iterable[float], kind: str) -> str:
    return f"'{{{','.join(map(str, values))}}}'::{kind}[]"
