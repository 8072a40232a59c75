"""How much of a log was understood. A form that goes unread must not pass for a quiet server."""

from collections import Counter
from typing import Any

import polars as pl

from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted, percent

_FORMS_SHOWN = 3
_FORMS_KEPT = 1_000
_FORM_LENGTH = 60
_FEWEST_DOUBTFUL = 5  # lines, so that one odd line does not stop the job in a quiet hour
_DOUBTFUL_SHARE = 0.2


class Coverage:
    def __init__(self) -> None:
        self.read = self.recognised = self.unrecognised = 0
        self._forms: Counter[str] = Counter()

    def add(self, read: int, recognised: int, strange: pl.Series) -> None:
        self.read += read
        self.recognised += recognised
        self.unrecognised += len(strange)
        forms = strange.str.head(2 * _FORM_LENGTH).str.replace_all("[0-9][0-9a-f.:]*", "#").str.head(_FORM_LENGTH)
        self._forms.update(dict(forms.rename("form").value_counts().top_k(_FORMS_KEPT, by="count").iter_rows()))
        self._forms = Counter(dict(self._forms.most_common(_FORMS_KEPT)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "read": self.read,
            "recognised": self.recognised,
            "unrecognised": self.unrecognised,
            "other_programs": self.read - self.recognised - self.unrecognised,
            "commonest_unrecognised": dict(self._commonest()),
        }

    def tell(self) -> None:
        others = self.to_dict()["other_programs"]
        note(
            f"Read {counted(self.read, 'line')}: {self.recognised:,} recognised, {self.unrecognised:,} not recognised"
            + (f", {others:,} from other programs." if others else ".")
        )
        if self.unrecognised:
            forms = "; ".join(f"{quoted(form)} ({times:,})" for form, times in self._commonest())
            note(f"The commonest unrecognised, with # for numbers: {forms}.")
        # An empty log, or journalctl's one line to say so, is that of a quiet hour.
        if not self.recognised and self.read > 1:
            refuse(
                "No line from sshd was recognised. Give the log that sshd writes to, such as auth.log or secure.", "log"
            )
        elif (
            self.unrecognised >= _FEWEST_DOUBTFUL
            and (share := self.unrecognised / (self.recognised + self.unrecognised)) > _DOUBTFUL_SHARE
        ):
            refuse(
                f"{percent(share)} of the lines that may be sshd's were not recognised, so the counts may be too low. "
                "Give the log as sshd or journalctl wrote it.",
                "log",
            )

    def _commonest(self) -> list[tuple[str, int]]:
        return sorted(self._forms.items(), key=lambda entry: (-entry[1], entry[0]))[:_FORMS_SHOWN]
