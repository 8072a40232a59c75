"""What every chart shares: safe colours, plain labels and quiet axes."""

import re
import textwrap
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import numpy as np

from gainwise._base.text import harmless

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any  # matplotlib loads on first use

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#6B6B6B", "#F0E442")
LINE_STYLES = ("-", "--", "-.", ":")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
GUIDE = "#8A8F98"
INK = "#1B2430"
MUTED = "#5A6472"
ACROSS = 40  # letters that fit across a chart
_LONGEST = 200
_BREAKS = re.compile(r"( +|(?<=[^\W_][-_/]))")
_TIGHT: dict[str, Any] = {
    "frameon": False,
    "borderaxespad": 0.1,
    "borderpad": 0.1,
    "columnspacing": 1,
    "handletextpad": 0.4,
    "handlelength": 1.6,
    "labelspacing": 0.3,
}


def axes(ax: "Axes | None") -> "Axes":
    """The given axes, or new ones, in the shared style."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(5.5, 4), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#C5CAD1")
    ax.tick_params(which="both", length=0, pad=5)
    ax.tick_params(axis="x", which="both", pad=9)  # its first label may be under the other axis's
    ax.grid(color="#E8EAED", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def plain(label: object) -> str:
    """A label that matplotlib draws as typed: a $ is not mathematics, and a leading _ does not hide it."""
    text = harmless(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def wrapped(label: object, width: int = 20) -> str:
    """As `plain`, in lines of at most so many letters. Only a whole paragraph of a label is cut."""
    text = harmless(label)
    text = text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return _lines(plain(text), width)


def _lines(text: str, width: int) -> str:
    width = max(1, width * len(text) // max(1, letters(text)))
    wrapper = textwrap.TextWrapper(width)
    wrapper.wordsep_re = _BREAKS
    # A line must not end between a backslash and its dollar sign.
    return "\n".join(wrapper.wrap(text.replace(r"\$", "\0")) or [text]).replace("\0", r"\$")


def letters(text: object) -> int:
    """Its width, in ordinary letters."""
    return sum(2 if east_asian_width(sign) in "WF" else 1 for sign in str(text))


def legend(ax: "Axes", *, raised: float = 0) -> None:
    """Above the plot, where it hides nothing, and `raised` by so many points more."""
    from matplotlib.transforms import offset_copy

    handles, labels = ax.get_legend_handles_labels()
    if not labels:
        return
    widths = [letters(label) + 5 for label in labels]
    fitting = (n for n in range(len(labels), 1, -1) if sum(map(max, np.array_split(widths, n))) <= ACROSS + 10)
    ax.legend(
        handles,
        [_lines(label, ACROSS) for label in labels],
        loc="lower right",
        bbox_to_anchor=(1, 1),
        bbox_transform=offset_copy(ax.transAxes, ax.get_figure(root=True), y=raised, units="points"),
        ncols=next(fitting, 1),
        **_TIGHT,
    )


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def tint(position: int) -> str:
    """The colour, pale enough to write on."""
    channels = bytes.fromhex(colour(position)[1:])
    return "#" + bytes(round(255 - 0.42 * (255 - channel)) for channel in channels).hex()
