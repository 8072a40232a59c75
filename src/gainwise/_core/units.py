"""The unit that gains are in, and how many cases a rule will meet. They change the wording, and never a decision."""

import re
import unicodedata
from dataclasses import dataclass

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.text import counted, number

_LONGEST_CURRENCY = 20
_DAYS = {"day": 1.0, "week": 7.0, "month": 30.44, "quarter": 91.3, "year": 365.25}
_ALIKE = 1.15  # the ratio within which two volumes count as the same
_WORKING_WEEK = 5 / 7
# A point is refused, because 12.000 is twelve in some countries and twelve thousand in others.
_VOLUME = re.compile(
    r"(\d{1,15}|\d{1,3}(?:[, _]\d{3}){1,4})(?: cases)? *(?:/|(?:per|a|each) ) *(day|week|month|quarter|year)",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Units:
    currency: str | None = None
    cases: int | None = None  # in each period
    period: str | None = None

    @classmethod
    def read(cls, currency: object, volume: object) -> "Units":
        unit = None if currency is None else " ".join(str(currency).split())
        if unit is not None and not (0 < len(unit) <= _LONGEST_CURRENCY and not any(map(str.isdigit, unit))):
            raise InputError(f"--currency: {quoted(currency)} is not a unit. Write a short name, such as EUR or $.")
        if volume is None:
            return cls(unit)
        found = _VOLUME.fullmatch(" ".join(str(volume).split()))
        if not (found and (cases := int(re.sub(r"\D", "", found[1])))):
            raise InputError(
                f"--volume: cannot read {quoted(volume)}. Write a whole number of cases for a day, week, month, "
                'quarter or year, such as "12000 per year".'
            )
        return cls(unit, cases, found[2].lower())

    def __or__(self, later: "Units") -> "Units":
        volume = later if later.cases else self
        return Units(later.currency or self.currency, volume.cases, volume.period)

    def under_quota(self, limit: str, cases: float, period: str) -> "Units":
        """Under a limit per period, the gain a case holds only while about so many `cases` come in a `period`."""
        if not (self.cases and self.period):
            return self
        ratio = self.cases / _DAYS[self.period] / (cases / _DAYS[period])
        # A number for a day may be that of working days only.
        idle = _WORKING_WEEK ** ((period == "day") - (self.period == "day"))
        if min(1, idle) / _ALIKE <= ratio <= max(1, idle) * _ALIKE:
            return self
        own = Units(self.currency, max(1, round(cases)), period)
        note(
            f"Totals are for {own.cases:,} cases a {period}, as in these cases, and not for {self.cases:,} a "
            f"{self.period}. Under {quoted(limit)}, the gain a case depends on how many cases come."
        )
        return own

    @property
    def volume(self) -> str | None:
        """As --volume takes it."""
        return f"{self.cases} per {self.period}" if self.cases else None

    @property
    def at_volume(self) -> str:
        return f"At {counted(self.cases or 0, 'case')} a {self.period}"

    def money(self, value: float, digits: int = 3) -> str:
        return self.label(number(value, digits))

    def label(self, text: str) -> str:
        """A number that is already written, as '364 EUR', '$364' or '364'."""
        if self.currency is None:
            return text
        if len(self.currency) == 1 and unicodedata.category(self.currency) == "Sc":
            return f"{'-' * text.startswith('-')}{self.currency}{text.lstrip('-')}"
        return f"{text} {self.currency}"

    def total(self, value: float) -> float:
        """For one period. It is rounded, because its further digits are noise."""
        return float(f"{value * (self.cases or 0):.3g}")
