"""Charts as inline SVG, whose labels stay text that the browser draws."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup

from gainwise._report.charts.style import INK, MUTED, Axes
from gainwise._report.html.parts import Figure

# In inches. A chart fills half the page, and is narrow enough for its text to stay legible on a phone.
_WIDTH = 4.3
_TALL = 20  # room for any labels, until they have been measured

_DRAWING = threading.RLock()  # matplotlib's style is global
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gainwise",
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.labelpad": 6,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
}
# Matplotlib numbers its groups alike in every chart, and names fonts that the page's own should replace.
_NEEDLESS = re.compile(r'(?<=<g) id="[^"]*"|<style[^<]*</style>|(?<=>)\s+(?=<[^/])')
_TAG = re.compile(r"<[^>]*>")
_FONT = re.compile(r"font-family: [^;\"]*;? ?")
_LONG_DECIMAL = re.compile(r"(\.\d\d)\d+")


def figure(draw: Callable[[Axes], Any], caption: str, *, height: float = 2.5) -> Figure:
    """The caption says what to see in the chart. `height` is the least for the plot itself, without its labels."""

    def svg() -> Markup:
        with canvas() as ax:
            draw(ax)
            return drawn(ax, caption, height).draw()

    return Figure(svg, caption)


@contextmanager
def canvas() -> Iterator[Axes]:
    """Axes that owe nothing to pyplot or to the user's own settings."""
    from matplotlib import style
    from matplotlib.figure import Figure as Sheet

    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib's font only measures the text, so a script that it lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Sheet(figsize=(_WIDTH, _TALL), layout="constrained").add_subplot()


def _fit(ax: Axes, sheet: Any, height: float) -> None:
    """Make the sheet as tall as the plot and its labels need."""
    sheet.get_layout_engine().execute(sheet)
    box = ax.get_position(original=True)
    rows = ax.get_yticklabels() if ax.yaxis_inverted() else []
    tallest = max((label.get_window_extent().height / sheet.dpi for label in rows), default=0)
    side = ax.yaxis.label.get_window_extent().height / sheet.dpi if ax.get_ylabel() else 0
    height = max(height, len(rows) * (tallest + 0.08), side)
    sheet.set_figheight(height + 0.1 + (1 - box.height) * _TALL)
    # A shorter axis has other ticks, whose labels need another margin.
    sheet.get_layout_engine().execute(sheet)
    sheet.set_layout_engine("none")


def drawn(ax: Axes, caption: str, height: float) -> Figure:
    out = io.StringIO()
    sheet = ax.get_figure(root=True)
    if sheet is not None:
        _fit(ax, sheet, height)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        sheet.savefig(out, format="svg", transparent=True, metadata=metadata)
    svg = _NEEDLESS.sub("", out.getvalue()[out.getvalue().index("<svg") :])
    # Matplotlib escapes < and > in labels, so what lies between them is its own markup.
    markup = Markup(_TAG.sub(lambda tag: _LONG_DECIMAL.sub(r"\1", _FONT.sub("", tag[0])), svg))
    return Figure(lambda: markup, caption)
