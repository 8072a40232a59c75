"""What every result shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

from gainwise._base.figures import Figures
from gainwise._base.notes import warnings_among
from gainwise._report.blocks import Block, as_html, as_text


class Result(Figures, ABC):
    """Prints in a terminal and a notebook, and gives the command's JSON."""

    @abstractmethod
    def _blocks(self) -> Sequence[Block]:
        """The conclusion in a plain sentence, then tables and further sentences."""

    def _brief(self) -> Sequence[Block]:
        """What fits on one screen."""
        return self._blocks()

    def summary(self, *, full: bool = False) -> str:
        """The text that `print` shows, which is one screen. With `full` it has every table."""
        return as_text([*blocks_of(self, full=full), *getattr(self, "notes", ())])

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """The notes that are warnings, each with its `kind`, `columns` and `text`."""
        return [warning.to_dict() for warning in warnings_among(getattr(self, "notes", ()))]

    @classmethod
    def _of(cls, figures: Any, **further: Any) -> Self:
        """A result around the figures that a lower layer computed."""
        return cls(**{field.name: getattr(figures, field.name) for field in fields(figures)} | further)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return as_html([*self._brief(), *getattr(self, "notes", ())])


def blocks_of(result: Result, *, full: bool) -> Sequence[Block]:
    return result._blocks() if full else result._brief()


def has_more(result: Result) -> bool:
    """Whether its full summary is another than its short one."""
    return type(result)._brief is not Result._brief
