"""What `ban` reports."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from gainwise._api.result import Result
from gainwise._base.notes import notes_dict
from gainwise._base.text import counted, percent
from gainwise._report.blocks import Block, Grid
from gainwise._sshd.activity import BURST_FAILURES, BURST_MINUTES
from gainwise._sshd.assumptions import ACTIONS, Assumptions

ASSUMED = "assumed, not measured"
_CUSTOM = f"{BURST_FAILURES} failures in {BURST_MINUTES} minutes"
_MOST_ROWS = 20
_MOST_BRIEF = 4
_KEYS = ("address", "action", "guard", "banned_under", "p_attacker", "connections", "failures", "sessions")


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(Result):
    addresses: pl.DataFrame
    basis: Assumptions | str  # or the path of a fitted rule
    plausible_bans: tuple[int, int] | None
    lines: dict[str, Any]
    notes: tuple[str, ...]

    @property
    def banned(self) -> list[str]:
        return self._with("ban")["address"].to_list()

    def sentences(self) -> list[str]:
        counts = ", ".join(f"{action} {self._with(action).height:,}" for action in reversed(ACTIONS))
        conclusion = f"Of {counted(self.addresses.height, 'address')}: {counts}."
        if isinstance(self.basis, str) or self.plausible_bans is None:
            return [conclusion, f"Decided by the rule in {self.basis}. Each address gets its units' sternest action."]
        fewest, most = self.plausible_bans
        sure = self._with("ban").filter(banned_under="all").height
        return [
            conclusion,
            f"The rates, prior and gains are {ASSUMED}, so how often this is right is unknown. "
            f"Other plausible assumptions ban from {fewest:,} to {most:,}; all of them agree on {sure:,}.",
        ]

    def to_dict(self) -> dict[str, Any]:
        ours, theirs = self._differences()
        assumed = None if isinstance(self.basis, str) else self.basis
        plausible = self.plausible_bans
        return {
            "basis": ASSUMED if assumed else "fitted rule",
            "actions": {action: self._with(action).height for action in ACTIONS},
            "addresses": self._ordered().select(*_KEYS, five_in_ten="burst").to_dicts(),
            "plausible_bans": plausible and {"low": plausible[0], "high": plausible[1]},
            "five_in_ten": {
                "bans": int(self.addresses["burst"].sum()),
                "only_here": ours["address"].to_list(),
                "only_there": theirs["address"].to_list(),
            },
            "assumptions": assumed and assumed.to_dict(),
            "lines": self.lines,
            **notes_dict(self.notes),
        }

    def _brief(self) -> list[Block]:
        """Addresses that logged in come first, because one of them may have guessed a password."""
        shown = {x: self._with(x).sort(pl.col("guard").is_null(), maintain_order=True) for x in ("review", "ban")}
        grids = (self._grid(name.capitalize(), addresses, most=_MOST_BRIEF) for name, addresses in shown.items())
        return [" ".join(self.sentences()), *chain.from_iterable(grids), "Nothing was changed."]

    def _blocks(self) -> list[Block]:
        ours, theirs = self._differences()
        agreed = len(self.banned) - ours.height
        differences = pl.concat([theirs, ours])
        comparison = (
            f'"{_CUSTOM}" would ban {agreed + theirs.height:,}. It differs on {differences.height:,}.'
            if differences.height
            else f'"{_CUSTOM}" would ban the same addresses.'
        )
        return [
            *self.sentences(),
            *self._grid("Ban", self._with("ban")),
            *self._grid("Review", self._with("review")),
            comparison,
            *self._grid("Where the two differ", differences, compared=True),
            "Nothing was changed. --emit list or --emit nft prints the bans."
            + ("" if isinstance(self.basis, str) else " --show-assumptions prints the built-in numbers to edit."),
        ]

    def _grid(
        self, title: str, addresses: pl.DataFrame, *, compared: bool = False, most: int = _MOST_ROWS
    ) -> list[Block]:
        shown = addresses.head(most)
        columns = {name: [f"{count:,}" for count in shown[name]] for name in ("connections", "failures", "sessions")}
        if compared:
            columns["here"] = shown["action"].to_list()
            columns["there"] = ["ban" if burst else "allow" for burst in shown["burst"]]
        elif not isinstance(self.basis, str):
            columns["P(attacker)"] = [
                percent(chance) if chance < 0.9995 else "99.9%+" for chance in shown["p_attacker"]
            ]
            columns["assumptions"] = [f"{which} ban it" for which in shown["banned_under"]]
        if shown["guard"].is_not_null().any():
            columns["because"] = shown["guard"].fill_null("").to_list()
        if addresses.height > shown.height:
            title += f" (the first {shown.height} of {addresses.height:,}; --json has all)"
        rows = list(zip(shown["address"], *columns.values(), strict=True))
        return [Grid(title, ["address", *columns], rows)] if rows else []

    def _ordered(self) -> pl.DataFrame:
        """Those that a guard spared come first: one of them may have guessed a password."""
        return self.addresses.sort(
            pl.col("action").cast(pl.Enum(ACTIONS)),
            pl.col("guard").is_not_null(),
            "failures",
            "address",
            descending=[True, True, True, False],
        )

    def _with(self, action: str) -> pl.DataFrame:
        return self._ordered().filter(action=action)

    def _differences(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        banned = pl.col("action") == "ban"
        ordered = self._ordered()
        return ordered.filter(banned, ~pl.col("burst")), ordered.filter(~banned, "burst")
