"""`worth`: its options and its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from gainwise._api.gains import Gains, table_of
from gainwise._api.result import Result
from gainwise._base.errors import InputError, quoted
from gainwise._base.refusals import Accept
from gainwise._core.gains import checking, with_let
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._core.rational import exact
from gainwise._data.table import Tabular, open_table
from gainwise._fit.learners.choosing import learner_for
from gainwise._fit.options import known_prior, read_options, takes_model_options
from gainwise._fit.training_cases import Roles, names_in
from gainwise._fit.worth import WorthFigures, measure_worth
from gainwise._report.blocks import Block
from gainwise._report.text.worth import worth_blocks


class Worth(WorthFigures, Result):
    """What a test adds per case before its price, from cases that the models had not seen."""

    def select(self, cases: Tabular) -> pl.Series:
        """For each new case, whether to measure it. The cases need only the columns already known."""
        return self._selector(open_table(cases).read())

    _derived = ("beats_price",)

    def _blocks(self) -> list[Block]:
        return worth_blocks(self, full=True)

    def _brief(self) -> list[Block]:
        return worth_blocks(self, full=False)


@takes_model_options()
def worth(
    cases: Tabular,
    *,
    truth: str,
    gains: Gains,
    test: str | Sequence[str],
    price: float | str = 0,
    features: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    prior: Prior | None = None,
    weight: str | None = None,
    count: str | None = None,
    group: str | None = None,
    time: str | None = None,
    let: Let | None = None,
    currency: str | None = None,
    volume: str | None = None,
    accept: Accept = None,
    **options: Any,
) -> Worth:
    """What measuring the `test` columns adds to the gain per case, given the other columns.

    `price` is what the test costs for one case, in the unit of the gains. `features` names the columns
    that are known without it; by default all that have no other job. The other options are as in `fit`.
    `let` gives named values for the gains' formulas. `currency` and `volume` are as in `fit`.
    """
    table = with_let(table_of(gains), let).in_units(currency, volume)
    with checking(None, accept) as notes:
        chosen = read_options(options)
        if not chosen.folds:
            raise InputError("--folds 0 would measure worth on the training cases, where even noise has some. Use 5.")
        if (cost := float(exact(price, "--price"))) < 0 or "%" in str(price):
            raise InputError(f"--price: {quoted(price)} must be what one test costs, in the gains' unit: 0 or more.")
        roles = Roles(truth, names_in(features), names_in(ignore) or (), None, weight, group, time)
        learner = learner_for(chosen)
        roles = replace(learner.with_shapes(roles, table), prior=known_prior(prior, table))
        return Worth._of(
            measure_worth(
                open_table(cases).repeated(count).read(),
                table,
                roles,
                learner,
                names_in(test) or [],
                cost,
                notes,
            )
        )
