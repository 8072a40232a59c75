"""`fit --tests`, from top to bottom: past cases and prices in; a rule with a plan, and what it will earn, out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, IntVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import muted, note
from gainwise._base.text import counted, name_key
from gainwise._checks.rows import is_missing
from gainwise._decision.gains import GainTable
from gainwise._decision.policy import BayesPolicy, formula_inputs
from gainwise._decision.price_list import PriceList
from gainwise._estimation.folds import Fold, comparable, make_folds
from gainwise._estimation.mixture import LatentClasses
from gainwise._estimation.model import Model
from gainwise._estimation.ordering import Shuffled, shuffled
from gainwise._estimation.out_of_fold import gather_folds
from gainwise._estimation.related import related_columns
from gainwise._estimation.segmenting import segment_names
from gainwise._estimation.training import LUCK_OF_TRAINING, TUNING_FOLDS, tunable
from gainwise._evaluation.findings import Findings, Setting, conclude
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.testing import COST, FIRST_TEST
from gainwise._fitting.fit import profile_for, recipe_for
from gainwise._fitting.large import Loaded, load_cases
from gainwise._fitting.memory import Memory
from gainwise._fitting.trainer import Trainer, flagged
from gainwise._fitting.training_cases import Roles, TrainingCases
from gainwise._fitting.validated_decisions import write_decisions
from gainwise._planning.learning import HeldOut, Task, learn_plan
from gainwise._planning.plan import Plan
from gainwise._rule.data import RuleData
from gainwise._rule.played import offered_by, record_of, refuse_unknown_outcomes, tell_of_testing
from gainwise._rule.safeguards import Safeguards
from gainwise._tables.population import Population
from gainwise._tables.price_list import with_columns_of
from gainwise._tables.writing import Output


def fit_plan(
    population: Population,
    table: GainTable,
    roles: Roles,
    trainer: Trainer,
    prices: PriceList,
    safeguards: Safeguards,
    notes: list[str],
    decisions: Output = None,
    memory: Memory | None = None,
) -> RuleData:
    # Read the cases, and tell the measured columns from those known at the start.
    prices = with_columns_of(prices, population.names, "column", "the table of cases")
    _check_jobs(prices, table, roles)
    roles = roles if roles.features is None else replace(roles, features=[*roles.features, *prices.columns])
    roles = replace(roles, further=formula_inputs(table), measured=prices.columns)
    loaded = load_cases(population, table, roles, trainer, keep=decisions is not None, memory=memory)
    past, roles, prior_given, trainer = loaded.past, loaded.roles, trainer.prior is not None, loaded.trainer
    _check_results(prices, past)
    if roles.versus is not None and past.unknown:
        refuse_unknown_outcomes()
    if loaded.shares is not None:
        note(
            f"There are {loaded.total:,} cases, so the plan was fitted on a stratified sample of {len(past.sample):,}."
        )

    # Learn the classes from what is known at the start, then the tests' results, and then the plan.
    mixed = shuffled(past.sample, trainer.seed)
    opening, before, described = _opening(past, prices, trainer, mixed.rows)
    measured = tuple(map(mixed.sample.feature, prices.columns))
    known = tuple(feature for feature in mixed.sample.features if feature.name not in prices.columns)
    sample = replace(mixed.sample, features=(*measured, *related_columns(mixed.sample, measured, known)))
    folds = make_folds(sample if trainer.folds else tunable(sample), trainer.folds or TUNING_FOLDS)
    task = Task(sample, table, prices, amounts_at(past.amounts, mixed.rows), trainer.prior, before, trainer.seed)
    mixture, plan, held = learn_plan(task, folds, comparable(folds, range(len(folds)), len(sample)))
    source = replace(mixture, columns=flagged(mixture.columns, sample), opening=opening)

    recipe = recipe_for(loaded, roles, source, _description(source, described), prior_given=prior_given)
    rule = RuleData(source, BayesPolicy.plain(table), recipe, plan=plan, safeguards=safeguards)
    validation = None
    if trainer.folds:
        validation = _validate(rule, plan, loaded, roles, mixed, folds, held, decisions)
        validation = replace(validation, notes=tuple(notes))
    elif any(is_missing(feature).any() for feature in measured):
        note("Some cases lack a test's result. It is assumed that the choice not to test depended only on the record.")
    return replace(rule, validation=validation, notes=tuple(notes), profile=profile_for(rule, past, trainer.prior))


def _check_jobs(prices: PriceList, table: GainTable, roles: Roles) -> None:
    jobs: dict[str, Sequence[str | None]] = {
        "is the true class": [roles.truth],
        f"is read by a formula in {table.source}, so every case needs it at the start": table.columns,
        "is also in --ignore": roles.ignore,
        "is also the column for --weight, --group, --time or --versus": [
            *(roles.weight, roles.group, roles.time, roles.versus)
        ],
    }
    for test in prices.tests:
        place = f"{prices.source}, test {quoted(test.name)}"
        if test.repeats > 1:
            raise InputError(
                f"{place}: cases hold one result a column, so repeats are for solve. Give each its own test."
            )
        for complaint, names in jobs.items():
            taken = {name_key(name) for name in names if name is not None}
            for column in (column for column in test.columns if name_key(column) in taken):
                raise InputError(f"{place}: {quoted(column)} {complaint}. Remove the test, or change the other use.")


def _check_results(prices: PriceList, past: TrainingCases) -> None:
    features = {feature.name: feature for feature in past.sample.features}
    for test in prices.tests:
        for column in test.columns:
            if column not in features or is_missing(features[column]).all():
                raise InputError(
                    f"{prices.source}, test {quoted(test.name)}: no case with a known outcome has a number or a "
                    f"category in {quoted(column)}, so its worth cannot be learned. Remove the test, or add cases.",
                    column=column,
                )


def _opening(
    past: TrainingCases, prices: PriceList, trainer: Trainer, order: IntVector
) -> tuple[Model | None, FloatMatrix | None, str | None]:
    """The model before any test, on the plan's own folds; its probabilities in shuffled order; and its description."""
    known = tuple(feature for feature in past.sample.features if feature.name not in prices.columns)
    if not known:
        if trainer.method != "auto":
            raise InputError(
                "With --tests, --model is for the columns known at the start, and there are none. Leave it out."
            )
        return None, None, None
    note(f"Known at the start and free, as no test measures them: {listed(quoted(each.name) for each in known)}.")
    sample = replace(past.sample, features=known, shuffled_as=order)
    with muted():
        trained = replace(trainer, folds=trainer.folds or TUNING_FOLDS).train(
            replace(past, sample=sample if trainer.folds else tunable(sample))
        )
    if not isinstance(model := trained.model, Model) or trained.out_of_fold is None:
        raise TypeError("the opening model must be a fitted one, with folds")
    probabilities = model.probabilities(model.encode_sample(sample))
    probabilities[trained.out_of_fold.rows] = trained.out_of_fold.probabilities
    return model, probabilities[order], trained.description


def _description(source: LatentClasses, opening: str | None) -> str:
    results = f"a latent class model of the tests' results, with {counted(len(source.owners), 'component')}"
    return results if opening is None else f"before any test, {opening}; then {results}"


def _validate(
    rule: RuleData,
    plan: Plan,
    loaded: Loaded,
    roles: Roles,
    mixed: Shuffled,
    folds: Sequence[Fold],
    held: Sequence[HeldOut],
    decisions: Output,
) -> Findings:
    """Each case as it fared under a plan that was learned and chosen without it."""
    past, table, prices = loaded.past, rule.table, plan.prices
    predictions = gather_folds(
        mixed, folds, lambda k: np.log(held[k].played.probabilities + 1e-300), loaded.trainer.folds
    )
    actions, record = np.zeros(len(past.sample), np.intp), np.zeros((len(past.sample), FIRST_TEST + len(prices)))
    on_record = np.zeros(len(past.sample))
    for fold, own in zip(folds, held, strict=True):
        rows = mixed.rows[fold.held]
        truth, amounts = past.sample.truth[rows], amounts_at(past.amounts, rows)
        actions[rows], on_record[rows] = own.played.actions, prices.cost(~own.lacking)
        record[rows] = record_of(table, truth, amounts, own.played, own.baselines, own.lacking)
    predictions, rows = replace(predictions, widening=LUCK_OF_TRAINING), predictions.rows
    judged = replace(past.judged(predictions, actions[rows]), testing=record[rows], costs=record[rows, COST])
    judged = judged if roles.versus is None else replace(judged, versus_costs=on_record[rows])
    versus = None if roles.versus is None else quoted(roles.versus)
    setting = Setting(table, loaded.trainer.prior, predictions.method, versus, rule.policy, None, loaded.shares)
    setting = replace(setting, by=segment_names(roles.by), offered=offered_by(plan))
    findings = conclude(SampledTally.of(judged, past.unknown), setting)
    tell_of_testing(findings._testing, versus)
    if loaded.cases is not None:
        got = [", ".join(np.array(prices.names)[flags > 0]) for flags in record[rows, FIRST_TEST:]]
        further = [pl.Series("tests", got, dtype=pl.String), pl.Series("test_cost", record[rows, COST])]
        write_decisions(loaded.cases, past, predictions, actions[rows], decisions, further)
    return findings
