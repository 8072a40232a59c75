"""An additive rule's card, as users hold it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gainwise._api.result import Result
from gainwise._base.errors import InputError
from gainwise._data.writing import write_sheets, write_table
from gainwise._report.blocks import Block
from gainwise._report.text.scorecard import card_blocks, card_frame, cutoff_dicts, scale_sentence
from gainwise._rule.card_figures import CardFigures


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Result):
    """The points of each bin, and the cut-offs that their sum is held against."""

    _figures: CardFigures

    def to_frame(self) -> pl.DataFrame:
        """A row for each bin, with its points, cases, class shares, weight of evidence and information value."""
        return card_frame(self._figures)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write that table as CSV or xlsx. A workbook also has sheets for the decision and the cut-offs."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".csv", ".xlsx") and path != "-":
            raise InputError(f"{path}: a card is written as .csv or .xlsx. Give the name one of those endings.")
        if suffix != ".xlsx":
            return write_table([self.to_frame()], path)
        lines = pl.DataFrame({"how to decide": [scale_sentence(self._figures.card), *self._figures.lines]})
        sheets = {"Scorecard": self.to_frame(), "Decision": lines}
        if cutoffs := cutoff_dicts(self._figures):
            frame = pl.DataFrame([cutoff | {"action": str(cutoff["action"])} for cutoff in cutoffs])
            sheets["Cut-offs"] = frame if cutoffs[0]["case"] else frame.drop("case")
        shares = {name: "0.0%" for name in sheets["Scorecard"].columns if name.startswith("share_")}
        return write_sheets(sheets, path, shares)

    def to_dict(self) -> dict[str, Any]:
        card = self._figures.card
        scale = self._figures.card.scale
        favoured = None if card.favoured is None else card.policy.table.classes[card.favoured]
        anchor = (
            dict.fromkeys(("points", "odds")) if card.favoured is None else {"points": scale.points, "odds": scale.odds}
        )
        return {
            "scale": {"class": favoured, **anchor, "pdo": scale.pdo},
            "bins": self.to_frame().drop("fixed_points", "decision").to_dicts(),
            "cutoffs": cutoff_dicts(self._figures),
            "decision": self._figures.lines,
        }

    def _blocks(self) -> list[Block]:
        return card_blocks(self._figures)
