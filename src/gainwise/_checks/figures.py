"""Checks on an evaluation's own figures."""

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.notes import note, warn
from gainwise._base.text import counted
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Interval

_FEWEST_GROUPS = 10
_CLEAR = 1.5  # times the interval's reach, so about three standard errors
_MATERIAL = 0.1  # of the larger figure


def check_groups(groups: int | None, column: str | None) -> None:
    if groups is not None and column is not None and groups < _FEWEST_GROUPS:
        note(
            f"The intervals rest on {counted(groups, 'group')} of {quoted(column)}, not on the cases, so they are very "
            "wide. --group is for a column such as a customer, whose rows are not independent. "
            f"For each group's own figures, use --by {quoted(column)} instead."
        )


def check_promise(findings: EvaluationFigures, validation: EvaluationFigures | None) -> None:
    """A gain that the rule's own validation foresaw is no news."""
    gain = findings._known_gain
    promised = findings.promised_gain
    table = findings._setting.table
    if promised is None or gain.low is None or gain.high is None:
        return
    foreseen = validation._known_gain if validation else Interval(promised, None, None)
    if foreseen.low is not None and foreseen.high is not None and foreseen.low <= gain.value <= foreseen.high:
        return
    gap = abs(promised - gain.value)
    reach = gain.high - gain.value if promised > gain.value else gain.value - gain.low
    if gap > _CLEAR * reach and gap > _MATERIAL * max(abs(promised), abs(gain.value)):
        cure = "whose class shares may have changed. To recalibrate the rule, revise it with these cases."
        cure = "or the effects have changed. Fit again with these cases." if findings._effects else cure
        text = (
            f"The rule's probabilities promised that it {table.earns(promised)} a case, and it "
            f"{table.earns(gain.value)}: further apart than chance explains. The probabilities do not hold for these "
            f"cases, {cure}"
        )
        if promised > gain.value:
            warn(text, "promise")
        else:
            note(text)


def differ_in_shares(shares: FloatVector, expected: FloatVector, cases: float) -> bool:
    """Whether some class's share is off by a fifth, and by more than chance explains."""
    gaps = np.abs(shares - expected)
    errors = np.sqrt(np.maximum(shares * (1 - shares), expected * (1 - expected)) / cases)
    return bool(((gaps > 0.2 * np.minimum(expected, 1 - expected)) & (gaps > 4 * errors)).any())
