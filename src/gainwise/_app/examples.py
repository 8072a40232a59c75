"""Templates for the gain table, and synthetic cases to try them on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from gainwise._app.settings import TypedGains

_ROWS = 4_000


@dataclass(frozen=True)
class Template:
    title: str
    actions: tuple[str, ...]
    usual: tuple[str, ...]  # the cells of the commonest class
    other: tuple[str, ...]
    losses: bool = False
    column: tuple[str, str] = ("", "")  # that the formulas read, and a number for cases that lack it

    def stakes(self, classes: Sequence[str], columns: Collection[str]) -> TypedGains:
        name, typical = self.column
        rows = [self.usual, *[self.other] * (len(classes) - 1)]
        cells = [[x.replace(name, name if name in columns else typical) for x in row] for row in rows]
        return TypedGains([*classes], [*self.actions], cells, self.losses)


TEMPLATES = {
    "lending": Template(
        "Lending", ("approve", "decline"), ("0.2 * amount", "0"), ("-0.6 * amount", "0"), column=("amount", "5000")
    ),
    "fraud": Template("Fraud", ("pay", "review"), ("0", "25"), ("amount", "25"), True, ("amount", "900")),
    "screening": Template("Screening", ("discharge", "treat"), ("0", "200"), ("2000", "300"), True),
    "retention": Template(
        "Retention offer", ("none", "offer"), ("12 * fee", "12 * fee - 25"), ("0", "-25"), column=("fee", "40")
    ),
}


@dataclass(frozen=True)
class Example:
    """It has the template of the same name."""

    title: str
    about: str
    file: str
    draw: Callable[[np.random.Generator], dict[str, Any]]
    roles: dict[str, str]
    prices: dict[str, str] = field(default_factory=dict)

    def cases(self) -> pl.DataFrame:
        return pl.DataFrame(self.draw(np.random.default_rng(0)))


def _loans(random: np.random.Generator) -> dict[str, Any]:
    income = random.lognormal(10.6, 0.4, _ROWS).round(-2)
    debt = random.beta(2.5, 5, _ROWS).round(2)
    late = random.poisson(0.5, _ROWS)
    purpose = random.choice(["car", "home", "business"], _ROWS)
    risk = -3.9 + 4.5 * debt + 0.7 * late + 0.8 * (purpose == "business") - 0.8 * np.log(income / 40_000)
    return {
        "amount": random.lognormal(8.3, 0.6, _ROWS).round(-2).astype(int),
        "income": income.astype(int),
        "debt_ratio": debt,
        "late_payments": late,
        "purpose": purpose,
        "today": np.where(late < 2, "approve", "decline"),
        "outcome": np.where(random.logistic(size=_ROWS) < risk, "bad", "good"),
    }


def _patients(random: np.random.Generator) -> dict[str, Any]:
    ill = random.random(_ROWS) < 0.15
    return {
        "age": random.normal(50 + 9 * ill, 14).clip(18, 95).astype(int),
        "cough": random.random(_ROWS) < 0.2 + 0.3 * ill,
        "blood_test": random.lognormal(1 + 0.8 * ill, 0.55).round(1),
        "scan": np.where(random.random(_ROWS) < 0.08 + 0.72 * ill, "abnormal", "normal"),
        "diagnosis": np.where(ill, "ill", "well"),
    }


def _customers(random: np.random.Generator) -> dict[str, Any]:
    contract = random.choice(["monthly", "yearly"], _ROWS)
    months = random.integers(1, 60, _ROWS)
    offered = random.random(_ROWS) < 0.5
    risk = -0.9 - 0.02 * months + (contract == "monthly") * (1 - 1.2 * offered)
    return {
        "fee": random.integers(20, 70, _ROWS),
        "contract": contract,
        "months": months,
        "got": np.where(offered, "offer", "none"),
        "outcome": np.where(random.logistic(size=_ROWS) < risk, "leave", "stay"),
    }


EXAMPLES = {
    "lending": Example(
        "Loans", "Whom to approve", "synthetic-loans.csv", _loans, {"truth": "outcome", "versus": "today"}
    ),
    "screening": Example(
        "Patients",
        "Which test to order next",
        "synthetic-patients.csv",
        _patients,
        {"truth": "diagnosis"},
        {"blood_test": "8", "scan": "30"},
    ),
    "retention": Example(
        "Customers",
        "Whom to send an offer",
        "synthetic-customers.csv",
        _customers,
        {"truth": "outcome", "taken": "got"},
    ),
}
