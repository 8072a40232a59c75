"""Sentences and small tables, rendered as terminal text or HTML."""

import html
import io
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from gainwise._base.text import harmless

_NUMERIC_CELL = re.compile(r"[-+<>(]?[\d.]|^-?$")
_WIDEST_PROSE = 100


@dataclass(frozen=True)
class Grid:
    """A small table. The first column names the rows."""

    title: str
    header: Sequence[object]
    rows: Sequence[Sequence[object]]

    def first(self, count: int) -> "Grid":
        if len(self.rows) <= count:
            return self
        return Grid(f"{self.title} (the first {count} of {len(self.rows):,} rows)", self.header, self.rows[:count])

    def holds_numbers(self, column: int) -> bool:
        return column > 0 and all(_NUMERIC_CELL.match(str(row[column])) for row in self.rows)

    @property
    def least_width(self) -> int:
        """In letters, with every cell broken at its spaces."""
        columns = zip(self.header, *self.rows, strict=False)
        return sum(
            2 + max((len(word) for cell in column for word in str(cell).split()), default=0) for column in columns
        )


@dataclass(frozen=True)
class Lines:
    """Lines whose breaks and indents matter, such as worked arithmetic."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Flow:
    """A box of a flow chart, and those that follow it."""

    answer: str  # that leads here
    text: str
    detail: str
    action: int | None  # where a path ends
    branches: Sequence["Flow"] = ()

    def as_lines(self) -> Lines:
        own = f"- {self.answer} {self.text}" if self.answer else f"- {self.text}"
        below = (f"  {line}" for branch in self.branches for line in branch.as_lines().lines)
        return Lines([f"{own}  ({self.detail})" if self.detail else own, *below])


Block: TypeAlias = str | Grid | Lines


def as_text(blocks: Sequence[Block]) -> str:
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    out = io.StringIO()
    prose_width = min(_WIDEST_PROSE, max(40, shutil.get_terminal_size((_WIDEST_PROSE, 24)).columns))
    console = Console(file=out, color_system=None, force_jupyter=False, width=prose_width, height=24)
    for block in blocks:
        console.width = prose_width
        if isinstance(block, Lines):
            console.print(Text("\n".join(map(harmless, block.lines))), soft_wrap=True)
        else:
            # Only a terminal gets line breaks, so that a script can search the text for a sentence.
            text = Text(harmless(block if isinstance(block, str) else block.title))
            console.print(text, soft_wrap=not (sys.stdout and sys.stdout.isatty()))
        if isinstance(block, Grid):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False)
            cells = [[harmless(cell) for cell in row] for row in [block.header, *block.rows]]
            for column, name in enumerate(cells[0]):
                table.add_column(Text(name), justify="right" if block.holds_numbers(column) else "left")
            for row in cells[1:]:
                table.add_row(*map(Text, row))
            # A wide table scrolls; squeezing it would cut labels and figures.
            console.width = sum(max(map(cell_len, column)) + 4 for column in zip(*cells, strict=True))
            console.print(table)
        console.print()
    return "\n".join(line.rstrip() for line in out.getvalue().splitlines()).rstrip()


def as_html(blocks: Sequence[Block]) -> str:
    # The classes stop notebooks from reading a $ in a label as mathematics.
    return f'<div class="gainwise tex2jax_ignore mathjax_ignore">{"".join(map(_html_block, blocks))}</div>'


def _html_block(block: Block) -> str:
    if isinstance(block, Lines):
        return "<pre>" + "\n".join(map(_escaped, block.lines)) + "</pre>"
    return f"<p>{_escaped(block)}</p>" if isinstance(block, str) else _html_table(block)


def _html_table(grid: Grid) -> str:
    sides = ["right" if grid.holds_numbers(column) else "left" for column in range(len(grid.header))]

    def row(cells: Sequence[object], tag: str) -> str:
        pairs = zip(cells, sides, strict=True)
        return "".join(f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>' for cell, side in pairs)

    body = "".join(f"<tr>{row(cells, 'td')}</tr>" for cells in grid.rows)
    head = f"<thead><tr>{row(grid.header, 'th')}</tr></thead>"
    return f"<p><b>{_escaped(grid.title)}</b></p><table>{head}<tbody>{body}</tbody></table>"


def _escaped(text: object) -> str:
    return html.escape(harmless(text)).replace("$", "<span>$</span>")
