"""Which class is better off, and so which action a case would want: for a loan, the good payer and approval."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.text import of_interest
from gainwise._core.gains import GainTable


@dataclass(frozen=True, eq=False)
class Welcome:
    true_class: int  # the one that gains most
    by_action: FloatVector  # how much more each earns in that class than in the others

    @property
    def wanted(self) -> int:
        return int(self.by_action.argmax())


def welcome_of(table: GainTable, typical: Mapping[str, float]) -> Welcome | None:
    """None if no class stands out, as in telling digits apart. `typical` has a middling value of each amount."""
    classes = len(table.classes)
    amounts = {x.name: np.full(classes, typical.get(x.name, 1.0)) for x in table.inputs("")}
    amounts |= {reading.key: np.zeros(classes) for x in table.inputs("") for reading in x.readings}
    amounts |= {name: np.full(classes, typical.get(name, 1.0)) for name in table.expectations}
    gains = np.nan_to_num(table.expected(np.eye(classes), amounts))
    if table.changes_outcome and table.needs_outcome.all():
        # An offer or a treatment is nothing that a case applies for.
        return None
    # Losses often make each class's right action free. Of two classes, the one with the cheaper mistakes is better off.
    for worth in (gains.max(axis=1), *[gains.mean(axis=1)] * (classes == 2)):
        if len(best := np.flatnonzero(worth == worth.max())) == 1:
            return Welcome(int(best[0]), gains[best[0]] - gains.mean(axis=0))
    return None


def favoured_class(table: GainTable, typical: Mapping[str, float], shares: FloatVector) -> int:
    """Of two, the one that more points on a card make likelier. Where neither gains more, it is the commoner."""
    welcome = welcome_of(table, typical)
    return 1 - of_interest(shares) if welcome is None else welcome.true_class
