"""What a page is made of. The template has a macro for each kind of item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from markupsafe import Markup

from gainwise._report.blocks import Block, Flow, Grid

_LETTERS_IN_HALF = 50


@dataclass(frozen=True)
class Figure:
    draw: Callable[[], Markup]  # put off, since a page's figures can be shown before its charts
    caption: str


@dataclass(frozen=True)
class Caption:
    text: str


@dataclass(frozen=True)
class Shaded:
    """A table whose cells are darker the larger their share."""

    grid: Grid
    shares: Sequence[Sequence[float]]  # from 0 to 1; rows past the last are totals


@dataclass(frozen=True)
class Step:
    """One action, how often it is taken, and when."""

    action: object
    share: float | None
    when: str
    colour: str


@dataclass(frozen=True)
class ActionList:
    steps: Sequence[Step]


@dataclass(frozen=True)
class Bullets:
    texts: Sequence[str]


@dataclass(frozen=True)
class Facts:
    pairs: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Dial:
    """One assumption that the reader can vary. Everything that the slider can show is already text."""

    subject: str
    figure: Figure
    start: int
    offsets: Sequence[float]  # of each stop from the chart's left edge, as a share of its width
    margins: tuple[float, float]  # above and below the plot, as shares of the chart's height
    stops: Sequence[dict[str, str]]  # for each position, the text of each output


@dataclass(frozen=True)
class Slider:
    dials: Sequence[Dial]
    outputs: Sequence[tuple[str, str]]  # key and label of each figure
    rules: tuple[str, str]  # the names of the rule as it stands and of the best one
    action_rows: int


Width: TypeAlias = Literal["third", "half", "full"]
Item: TypeAlias = Block | Figure | Caption | Shaded | ActionList | Bullets | Slider | Flow | Facts | Heading


@dataclass(frozen=True)
class Panel:
    title: str
    items: Sequence[Item]
    width: Width = "half"

    @property
    def shown_width(self) -> Width:
        grids = (item.grid if isinstance(item, Shaded) else item for item in self.items)
        return "full" if any(isinstance(x, Grid) and x.least_width > _LETTERS_IN_HALF for x in grids) else self.width


@dataclass(frozen=True)
class Section:
    name: str  # a word or two, for the contents
    title: str
    lead: str
    panels: Sequence[Panel] = ()
    is_open: bool = False  # or else it is folded away, for the validator

    @property
    def anchor(self) -> str:
        return self.name.lower().replace(" ", "-")


@dataclass(frozen=True)
class Card:
    """A headline figure."""

    key: str
    label: str
    figure: str
    detail: str
    is_alarm: bool = False


@dataclass(frozen=True)
class Page:
    kind: str
    basis: str  # what the figures were measured on
    headline: str
    verdict: str
    cards: Sequence[Card]
    opening: Sequence[Panel]
    assumptions: Sequence[str]
    sections: Sequence[Section]
    notes: Sequence[str]
    method: Sequence[tuple[str, str]]
