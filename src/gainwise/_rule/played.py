"""A plan's rule on past cases: what it orders, what that costs, and what the user should know about the figures."""

from typing import NoReturn

from gainwise._base.errors import InputError
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import percent
from gainwise._evaluation.testing import Offered, TestingFigures
from gainwise._policies.sequential.planner import Plan

_MUCH_DRAWN = 0.1


def offered_by(plan: Plan | None) -> Offered | None:
    return None if plan is None else Offered(plan.prices.names, tuple(plan.prices.names[at] for at in plan.panel))


def tell_of_testing(figures: TestingFigures | None, versus: str | None) -> None:
    if figures is not None and figures.incomplete:
        text = (
            f"{percent(figures.incomplete)} of the cases lack the result of some test, and for "
            f"{percent(figures.drawn)} of them all the plan asked for one of those. "
            "A missing result is assumed to be missing at random: the choice not to "
            "test depended only on what is on record. For these figures it was drawn from the rule's own model, so "
            "that much of them is not a check of the model. Cases with every result give the surest figures."
        )
        if figures.drawn > _MUCH_DRAWN:
            refuse(text, "untested")
        else:
            note(text)
    if versus is not None:
        note(
            "In the comparison, a policy without a plan pays for each test whose result is on record and that it may "
            f"have read. The moves from {versus} leave out the tests' prices."
        )


def refuse_unknown_outcomes() -> NoReturn:
    raise InputError(
        "Some cases have no known outcome, and on those a plan of tests cannot be compared with another policy. "
        "Remove them, or leave out --versus."
    )
