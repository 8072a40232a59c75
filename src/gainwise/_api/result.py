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

    @property
    def warnings(self) -> list[dict[str, Any]]:
        """The notes that are warnings, each with its `kind`, `columns` and `text`."""
        return [warning.to_dict() for warning in warnings_among(getattr(self, "notes", ()))]

    @classmethod
    def _of(cls, figures: Any, **further: Any) -> Self:
        """A result around the figures that a lower layer computed."""
        return cls(**{field.name: getattr(figures, field.name) for field in fields(figures)} | further)

    def __repr__(self) -> str:
        return as_text(self._with_notes())

    def _repr_html_(self) -> str:
        return as_html(self._with_notes())

    def _with_notes(self) -> list[Block]:
        return [*self._blocks(), *getattr(self, "notes", ())]


def blocks_of(result: Result) -> Sequence[Block]:
    return result._blocks()
