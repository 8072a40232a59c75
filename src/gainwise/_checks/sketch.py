"""Which cases a rule was fitted on, without the cases: one bit for each, among eight times as many.

One row in eight that was never trained on finds its bit set too. So the sketch can say what share of many rows were
trained on, and nothing sure about one. It holds no outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, Rows
from gainwise._base.refusals import refuse
from gainwise._base.sums import Sums
from gainwise._checks.rows import ColumnReader, Keys, glance, row_keys

_MOST_ROWS = 16_384
_MOST_COLUMNS = 24
_FEWEST_LOTS = 5_000  # combinations of the leading columns, so that those covered are a fair sample
_BITS_A_ROW = 8
_CHANCE = 1e-5  # of a warning for cases that are all new
_LEAST_SHARE = 0.02
# However coarse their columns, at most 1/e of new cases can be expected to match a row that stood alone in training.
_MOST_BY_CHANCE = 0.37


@dataclass(frozen=True)
class Overlap(Sums):
    """Counts that add up over chunks."""

    cases: int = 0
    tried: int = 0  # distinct rows of the kind that the sketch covers
    found: int = 0


@dataclass(frozen=True, eq=False)
class Sketch:
    columns: tuple[str, ...]  # the finest first
    # Of very many rows, it covers those whose first `lead` columns hash to less than this share of the range.
    lead: int
    rate: float
    bits: bytes
    alone: float  # the share of distinct training rows that had no twin; only they are in it
    chance: float  # the share of new cases to expect to match one of those (Good and Turing's estimate)

    @classmethod
    def of(cls, names: Sequence[str], read: ColumnReader, rows: int) -> "Sketch | None":
        """From cases without their copies. None where the columns are too coarse to tell cases apart."""
        levels = {name: len(np.unique(read(name, glance(rows, 500)))) for name in names}
        columns = tuple(sorted(names, key=lambda name: -levels[name])[:_MOST_COLUMNS])
        lead = 1 + int((np.cumsum(np.log([levels[name] for name in columns])) < np.log(_FEWEST_LOTS)).sum())
        rate = 1.0
        if rows > _MOST_ROWS:
            rate = float(np.quantile(_lot(columns[:lead], read, glance(rows)), _MOST_ROWS / rows, method="lower"))
        keys, counts = np.unique(_covered(columns, lead, rate, read), return_counts=True)
        single = keys[counts == 1]
        if len(single) <= len(keys) / 2:
            return None
        bits = np.zeros(len(single) * _BITS_A_ROW, dtype=bool)
        bits[single % np.uint64(len(bits))] = True
        chance = 2 * float((counts == 2).sum() / counts.sum())
        return cls(columns, lead, rate, np.packbits(bits).tobytes(), len(single) / len(keys), chance)

    @cached_property
    def _marks(self) -> BoolVector:
        return np.unpackbits(np.frombuffer(self.bits, dtype=np.uint8)).astype(bool)

    def overlap(self, read: ColumnReader, rows: int) -> Overlap:
        keys = np.unique(_covered(self.columns, self.lead, self.rate, read))
        return Overlap(rows, len(keys), int(self._marks[keys % np.uint64(len(self._marks))].sum()))

    def trained_share(self, overlap: Overlap) -> float:
        """Of the cases, the share that was trained on; 0 unless that is clear."""
        from scipy.special import bdtrc

        filled = float(self._marks.mean())
        by_luck = filled + (1 - filled) * min(_MOST_BY_CHANCE, 3 * self.chance)
        if not overlap.found or bdtrc(overlap.found - 1, overlap.tried, by_luck) > _CHANCE:
            return 0.0
        matched = (overlap.found / overlap.tried - filled) / (1 - filled)
        share = min(1.0, (matched - self.chance) / max(self.alone - self.chance, 0.1))
        return share if share >= _LEAST_SHARE else 0.0


def _lot(columns: Sequence[str], read: ColumnReader, rows: Rows) -> FloatVector:
    return (row_keys([read(name, rows) for name in columns]) >> np.uint64(40)) * 2.0**-24


def _covered(columns: Sequence[str], lead: int, rate: float, read: ColumnReader) -> Keys:
    rows = slice(None) if rate >= 1 else np.flatnonzero(_lot(columns[:lead], read, slice(None)) < rate)
    return row_keys([read(name, rows) for name in columns])


def refuse_overlap(share: float, cases: int, *, exact: bool = False, rule: str = "the rule") -> None:
    about = int(float(f"{share * cases:.2g}"))
    if exact:
        which = "These are the cases"
    elif share > 0.98 or about >= cases:
        which = f"All or nearly all of these {cases:,} cases are ones"
    else:
        which = f"About {about:,} of these {cases:,} cases are ones"
    refuse(
        f"{which} that {rule} was fitted on, so the figures would flatter it. "
        "Use new cases, or the validation that fit reported.",
        "overlap",
    )
