"""`fit`: its options."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from gainwise._api.gains import Gains, table_of
from gainwise._api.rule import Rule
from gainwise._base.errors import InputError, refuse_beside
from gainwise._base.notes import note
from gainwise._base.refusals import Accept
from gainwise._core.gains import checking, with_let
from gainwise._core.labels import Label
from gainwise._core.limits import AtMost, Statements, read_limits, texts_in
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._data.atomic import check_outputs
from gainwise._data.frames import refuse_a_model
from gainwise._data.population import Population, TablePopulation
from gainwise._data.price_list import read_price_list, with_columns_of
from gainwise._data.table import Tabular, open_table
from gainwise._fit.afterwards import with_afterwards
from gainwise._fit.fit import fit_rule
from gainwise._fit.learners.choosing import learner_for
from gainwise._fit.memory import DEFAULT_MEMORY, Memory
from gainwise._fit.options import known_prior, read_options, takes_model_options
from gainwise._fit.training_cases import Roles, names_in
from gainwise._models.external.outputs import OutputColumns, read_outputs
from gainwise._models.segmenting import read_segmenters
from gainwise._rule.past_actions import recorded_propensity
from gainwise._rule.safeguards import Safeguards


@takes_model_options()
def fit(
    cases: Tabular,
    *,
    truth: str,
    gains: Gains,
    features: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    score: str | None = None,
    probability: OutputColumns | None = None,
    logit: OutputColumns | None = None,
    calibrate: Literal["auto", "none"] = "auto",
    prior: Prior | None = None,
    weight: str | None = None,
    count: str | None = None,
    group: str | None = None,
    time: str | None = None,
    versus: str | None = None,
    taken: str | None = None,
    propensity: str | None = None,
    afterwards: str | Sequence[str] | None = None,
    at_most: AtMost | None = None,
    confidence: float | str | None = None,
    minimax: bool = False,
    by: str | Sequence[str] | None = None,
    decisions: str | os.PathLike[str] | None = None,
    let: Let | None = None,
    limit: Statements = None,
    always: Statements = None,
    never: Statements = None,
    tests: Tabular | None = None,
    memory: str = DEFAULT_MEMORY,
    currency: str | None = None,
    volume: str | None = None,
    otherwise: Label | None = None,
    on_average: bool = False,
    accept: Accept = None,
    **options: Any,
) -> Rule:
    """Learn the rule with the highest expected gain, and measure it on cases that it had not seen.

    Args:
        cases: A polars or pandas frame, a dictionary of columns, or a path.
        truth: The column that holds each case's true class. Cases where it is empty are left out and counted.
        gains: What each action is worth in each class.
        options: Those of `ModelOptions`, which the decorator lists here.
        features: The columns to learn from; by default all that have no other job.
        ignore: Columns not to learn from.
        score: Learn from this one raw score, by calibrating it.
        probability: Use another model's probabilities: `{class: column}`, or `"p_{class}"` for all the columns.
        logit: The same for its logits.
        calibrate: "auto" calibrates those as far as the cases justify; "none" takes them as they stand.
        prior: The class shares where the rule will be used, if they differ from the cases'.
        weight: A column of sampling weights.
        count: A column that says how many cases each row stands for.
        group: A column, such as a customer, whose rows stay together in folds and intervals.
        time: A column of dates or numbers; the rule is then validated on later cases.
        versus: A column of today's actions to compare with, case by case.
        taken: Where the action changes the outcome, the column of the action that each case got.
        propensity: The column of the chance that each case had of getting that action. By default it is estimated.
        afterwards: Columns in the gains that are known only after acting. The rule learns what to expect of them.
        at_most: Limits: `{"review": 0.1}` on a share of all cases, `{("ill", "discharge"): 0.05}` on one class.
        confidence: Guarantee the limits on classes with this probability.
        minimax: The class shares are unknown; make the worst case as good as possible.
        by: Columns for whose values to give the figures too. They are not learned from, unless named in `features`.
        decisions: Write each case here with the action that it got in validation.
        let: Named values for formulas: `{"lgd": 0.6}`, or a range `{"lgd": (0.45, 0.75)}`.
        limit: Such as "sum(amount if approve) <= 2500 per case", "share(bad if approve) <= 4%" or
            "ratio(approve by sex) >= 80%"; and with `time`, "count(review) <= 40 per day".
        always: Such as "decline if age < 18". The first that matches wins.
        never: Such as "approve if amount > 50000".
        tests: A table of the tests that can be ordered, with the columns test and price, and perhaps setup,
            setup_price and columns. The rule then says which to order next, and its gain is net of their prices.
        memory: How much the fit may use, such as "16GB". If some step has room for only a sample, a note says so.
        currency: The unit of the gains, such as "EUR", for the text and the report.
        volume: How many cases the rule will meet, such as "12000 per year". The text then gives a total too.
        otherwise: The action for a case that the rule cannot decide, which would else be an error.
        on_average: Limits need hold only on average: rates get no margin, and `decide` uses the saved prices.
        accept: Checks to overrule, each as "kind" or "kind:column". Like the two before, it is saved in the rule.

    Raises:
        InputError: The input cannot be used, or a check found a likely mistake. Then `kind` names the check.
    """
    for given in (score, probability, logit):
        refuse_a_model(given)
    table = with_let(table_of(gains), let, texts_in(limit, always, never)).in_units(currency, volume)
    table = replace(with_afterwards(table, names_in(afterwards) or []), changes_outcome=taken is not None)
    # The gains are checked with the cases, so that one run reports every fault.
    with checking(None, accept) as notes:
        safeguards = Safeguards.of(table, otherwise, on_average)
        chosen = read_options(options)
        budget = Memory.of(memory)
        limits = read_limits(
            table,
            at_most=at_most,
            confidence=confidence,
            minimax=minimax,
            has_prior=prior is not None,
            limit=limit,
            always=always,
            never=never,
        )
        for flag, value in (("--versus", versus), ("--by", by), ("--decisions", decisions)):
            if value is not None and not chosen.folds:
                raise InputError(f"{flag} needs validation, which --folds 0 skips. Leave out one of them.")
        if decisions is not None and isinstance(cases, str | os.PathLike):
            check_outputs([os.fspath(decisions)], [os.fspath(cases)])
        roles = Roles(truth, names_in(features), names_in(ignore) or (), score, weight, group, time, versus)
        if count is not None and isinstance(cases, Population):
            raise InputError("--count is for one machine. Collect the counts to it, or write each row out in Spark.")
        population = cases if isinstance(cases, Population) else TablePopulation(open_table(cases).repeated(count))
        roles = replace(roles, by=read_segmenters(population, by), prior=known_prior(prior, table))

        rows = population.source if isinstance(population, TablePopulation) else None
        if taken is not None:
            outside = {"--score": score, "--probability": probability, "--logit": logit}
            refuse_beside("--taken", "to learn effects from a model's output, name it in --features", outside)
            roles = replace(roles, taken=taken, propensity=propensity or recorded_propensity(population.names, taken))
        elif propensity is not None:
            raise InputError("--propensity is the chance of the action that each case got. Give --taken COL too.")
        prices = None
        if tests is not None:
            outside = {"--score": score, "--probability": probability, "--logit": logit}
            refuse_beside("--tests", "a plan reads another model's output as an ordinary column", outside)
            later = {"--taken": taken, "--afterwards": afterwards}
            refuse_beside("--tests", "a plan looks ahead with gains and classes that no action changes", later)
            prices = with_columns_of(read_price_list(tests), population.names, "column", "the table of cases")
        if score is not None and chosen.model != "auto":
            raise InputError("--score calibrates that column alone. Leave out --model.")
        outputs = read_outputs(table, rows, probability, logit)
        if calibrate not in ("auto", "none") or (calibrate == "none" and outputs is None):
            raise InputError("--calibrate is auto or none, and goes with --probability or --logit.")
        if outputs is not None:
            if chosen.model != "auto" or score or features is not None or ignore:
                raise InputError(
                    "--probability and --logit use another model's columns alone. "
                    "Leave out --model, --score, --features and --ignore."
                )
            note("The figures hold only if the other model was not trained on these cases.")
        learner = learner_for(
            chosen,
            score=score is not None,
            outputs=outputs,
            calibrate=calibrate == "auto",
            prices=prices,
            taken=taken is not None,
        )
        roles = learner.with_shapes(roles, table)
        return Rule(fit_rule(population, table, roles, learner, limits, safeguards, notes, decisions, budget))
