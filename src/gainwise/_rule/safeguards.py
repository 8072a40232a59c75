"""What the user chose in place of the safe defaults."""

from dataclasses import dataclass

from gainwise._base.errors import quoted
from gainwise._base.figures import Figures
from gainwise._base.refusals import accepted
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label


@dataclass(frozen=True)
class Safeguards(Figures):
    accept: tuple[str, ...] = ()  # the checks that are overruled
    otherwise: Label | None = None  # the action for a case that the rule cannot decide
    on_average: bool = False  # limits need hold only on average

    @classmethod
    def of(cls, table: GainTable, otherwise: Label | None, on_average: bool) -> "Safeguards":
        """With the checks that are being accepted now."""
        action = None if otherwise is None else table.actions[table.action_index.find(otherwise, "--otherwise")]
        return cls(accepted(), action, bool(on_average))

    def __or__(self, later: "Safeguards") -> "Safeguards":
        return Safeguards(
            tuple(dict.fromkeys((*self.accept, *later.accept))),
            self.otherwise if later.otherwise is None else later.otherwise,
            self.on_average or later.on_average,
        )

    def sentences(self) -> list[str]:
        said = [f"These checks were overruled: {', '.join(self.accept)}."] if self.accept else []
        if self.otherwise is not None:
            said.append(f"A case that the rule cannot decide gets {quoted(self.otherwise)}.")
        if self.on_average:
            said.append("Limits hold only on average, so any one batch of cases may break them.")
        return said
