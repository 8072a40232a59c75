"""What a rule that people can read gives up, in words."""

from gainwise._base.text import number
from gainwise._evaluation.intervals import Interval


def readability_sentences(cost: Interval | None) -> list[str]:
    if cost is None:
        return []
    rival = "on the same folds, --model auto"
    if cost._side > 0:
        return [f"Readability has a cost: {rival} does better by {cost} a case."]
    if cost.value > 0:
        return [f"Readability has no clear cost: {rival} does better by {cost} a case, which could be chance."]
    bound = ""
    if cost.high is not None and cost.high > 0:
        bound = f" On new cases it might do better by up to {number(cost.high)} a case (95% interval)."
    return [f"Readability cost nothing here: {rival} did no better.{bound}"]


def bins_sentences(cost: Interval | None) -> list[str]:
    if cost is None:
        return []
    if cost.low == cost.high == 0:
        return ["In validation, the stated bins decided every case as the automatic card did."]
    doubt = "" if cost._side else " That could be chance."
    if cost.value < 0 and cost.low is not None and cost.high is not None:
        lead = Interval(-cost.value, -cost.high, -cost.low)
        return [f"The stated bins earn {lead} a case more than the automatic card, on the same folds.{doubt}"]
    return [f"The stated bins cost {cost} a case against the automatic card, on the same folds.{doubt}"]
