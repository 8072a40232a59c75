"""Spark SQL 4. Tables and trees are constants, which neither the analyser nor the code generator looks into."""

import json
import re
from collections.abc import Mapping, Sequence

from gainwise._base.errors import InputError, quoted
from gainwise._data.spellings import BLANKS, PLAIN_NUMBER
from gainwise._export.sql.dialect import CONTROL, Dialect, Let
from gainwise._export.sql.syntax import case
from gainwise._export.sql.trees import Nodes
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.terms import Tree

# Spark replaces ${...} with a setting before it parses, even between quotes.
_WRITTEN_AS_CODE = re.compile(rf"{CONTROL.pattern}|'|\$(?=\{{)")


class Spark(Dialect):
    title = "Spark SQL"
    text_type = "STRING"
    most_values = 2_000
    most_characters = 15_000_000  # its JSON parser takes no longer string
    most_code = 500_000
    exclude = "EXCEPT"

    def name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark SQL would read ${{...}} in the name {quoted(name)} as a variable. Rename it.")
        super().name(name)
        return "`" + name.replace("`", "``") + "`"

    def _text(self, text: str) -> str:
        return "'" + _WRITTEN_AS_CODE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\\", "\\\\")) + "'"

    def number(self, value: float) -> str:
        return f"{float(value)!r}D"

    def trimmed(self, column: str) -> str:
        return f"btrim(coalesce(CAST({column} AS STRING), ''), {self.text(BLANKS)})"

    def stripped(self, text: str, leading: str, trailing: str) -> str:
        return f"trim(TRAILING {self.text(trailing)} FROM trim(LEADING {self.text(leading)} FROM {text}))"

    def spelled(self, column: str) -> str:
        # Its own spelling is 1.2345678E7.
        return self._respelled(column, f"typeof({column}) IN ('double', 'float')", f"try_cast({column} AS DOUBLE)")

    def is_stored_number(self, column: str) -> str:
        # Decimals and 32-bit floats go through text, so that 0.7 stays 0.7.
        return f"typeof({column}) IN ('double', 'bigint', 'int', 'boolean')"

    def stored_number(self, column: str, otherwise: str) -> str:
        return case([(self.is_stored_number(column), f"nanvl(try_cast({column} AS DOUBLE), NULL)")], otherwise)

    def parsed_number(self, text: str) -> str:
        return f"try_cast(regexp_extract({text}, '{PLAIN_NUMBER}', 0) AS DOUBLE)"

    def element(self, values: Sequence[float], position: str) -> str:
        return f"{self._constant(values, 'array<double>')}[{position}]"

    def position(self, key: str, positions: Mapping[str, int]) -> str:
        return f"try_element_at({self._constant(positions, 'map<string,int>')}, {key})"

    def mapped(self, texts: Sequence[str], name: str, expression: str) -> str:
        return f"transform(array({', '.join(texts)}), {name} -> {expression})"

    def item(self, array: str, position: int) -> str:
        return f"{array}[{position}]"

    def named(self, text: str, name: str, expression: str) -> str:
        return self.item(self.mapped([text], name, expression), 0)

    def edges_below(self, value: str, edges: Sequence[float]) -> str:
        return f"size(filter({self._constant(edges, 'array<double>')}, gw_edge -> gw_edge <= {value}))"

    def forest(self, trees: Sequence[Tree], bins: Mapping[int, str], let: Let) -> str:
        nodes = Nodes.of(trees, bins)

        def at_node(values: Sequence[object], kind: str = "int") -> str:
            return f"element_at({self._constant(values, f'array<{kind}>')}, gw_node)"

        code = f"element_at({let('bins', 'array(' + ', '.join(nodes.bins) + ')')}, {at_node(nodes.column)})"
        # The loop runs to the deepest tree's depth; a case that has reached its leaf stays there.
        return f"""aggregate({self._constant(nodes.roots, "array<int>")}, 0D, (gw_total, gw_root) -> gw_total
      + element_at({self._constant(nodes.leaves, "array<double>")},
      -aggregate(sequence(1, {nodes.depth}), gw_root, (gw_node, gw_level) -> CASE WHEN gw_node < 0 THEN gw_node
        WHEN {code} <= {at_node(nodes.up_to)}
          AND {code} >= {FIRST_BIN}
          OR array_contains({at_node(nodes.also, "array<int>")}, {code})
        THEN {at_node(nodes.left)}
        ELSE {at_node(nodes.right)} END)))"""

    def sealed(self, action: str) -> str:
        return f"explode(array({action}))"

    def _constant(self, value: object, kind: str) -> str:
        return f"from_json({self.text(json.dumps(value, ensure_ascii=False, separators=(',', ':')))}, '{kind}')"
