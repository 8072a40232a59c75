"""`decide`, `evaluate`, `monitor`, `group` and `fit` on a Spark DataFrame. Install `gainwise[spark]` on every machine.

The single machine's kernels run on each partition. The driver gets sums and samples of bounded size.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from gainwise._api.evaluation import Evaluation
from gainwise._api.fit import fit as _fit
from gainwise._api.gains import Gains, table_of
from gainwise._api.monitoring import Monitoring
from gainwise._api.rule import Rule, data_of
from gainwise._base.errors import InputError
from gainwise._base.refusals import Accept, accepting
from gainwise._core.gains import checking, with_let
from gainwise._core.labels import Label
from gainwise._core.limits import Statements, read_limits, texts_in
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior, read_trained_prior
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasons import check_count
from gainwise._models.external.outputs import OutputColumns
from gainwise._monitoring.monitor import Watched, monitor_rule
from gainwise._rule.data import RuleData, outside_rule
from gainwise._rule.evaluating import column_evaluator, rule_evaluator
from gainwise.spark._deciding import Shipped, decide_partitions
from gainwise.spark._evaluating import evaluate_partitions
from gainwise.spark._grouping import group_partitions
from gainwise.spark._partitions import Partitions
from gainwise.spark._population import SparkPopulation

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

__all__ = ["decide", "evaluate", "fit", "group", "monitor"]


def decide(
    cases: "DataFrame",
    rule: Rule | None = None,
    *,
    probability: OutputColumns | None = None,
    gains: Gains | None = None,
    prior: Prior | None = None,
    trained_prior: Prior | None = None,
    draw: str | None = None,
    seed: int | None = None,
    let: Let | None = None,
    always: Statements = None,
    never: Statements = None,
    reasons: int | None = None,
    reason_codes: ReasonCodes | None = None,
    otherwise: Label | None = None,
    on_average: bool = False,
    accept: Accept = None,
) -> "DataFrame":
    """The cases' columns, then `action`, `expected_gain` and `p_<class>`. Like any transformation, it is lazy.

    Args:
        cases: A Spark DataFrame.
        rule: From `fit` or `gainwise.load`.
        probability: Instead of a rule, the column of each class's probability, such as `{"bad": "p_default"}`.
        gains: With `probability`: what each action is worth in each class.
        prior: These cases' class shares.
        trained_prior: With `probability` and `prior`: the class shares that the model learned.
        draw: A column of uniform numbers for a randomised rule; by default they follow from the seed and the row's
            place in its partition.
        seed: For the draws; by default the seed that the rule was fitted with.
        let: With `probability`: named values for formulas. `always` and `never` are overrides, as in `fit`.
        reasons: Give each case at most this many reasons. `reason_codes` words them, as in `Rule.decide`.
        otherwise: The action for a case that cannot be decided, in place of null. It adds the column `problem`.
        on_average: Keep the rule's limits only on average. Without this, a rule with a capacity is refused.
        accept: Checks to overrule.
    """
    check_count(reasons, reason_codes)
    decided = partial(decide_partitions, Partitions.of(cases), reasons=reasons, codes=reason_codes)
    if isinstance(prior, str) and prior == "estimate":
        raise InputError('prior="estimate" is for one machine. Run rule.decide on a sample, and give its shares here.')
    if rule is not None:
        _refuse_beside("a rule", probability=probability, gains=gains, trained_prior=trained_prior)
        _refuse_beside("a rule", let=let, always=always, never=never)
        with accepting(accept):
            return decided(_for_spark(rule, otherwise, on_average).with_prior(prior), draw, seed)
    if not probability or gains is None:
        raise InputError('Give a rule, or probability={"class": "column"} with gains=.')
    _refuse_beside("probability=", draw=draw, seed=seed)
    table = with_let(table_of(gains), let, texts_in(always, never))
    with checking(table, accept):
        trained = read_trained_prior(prior, trained_prior, table.class_index)
        outside = outside_rule(table, probability, trained, read_limits(table, always=always, never=never).overrides)
        return decided(outside.guarded(otherwise).with_prior(prior), None, None)


def _for_spark(rule: Rule, otherwise: Label | None, on_average: bool) -> RuleData:
    data = data_of(rule).guarded(otherwise, on_average)
    data.require_no_batch("Spark")
    return data


def evaluate(
    cases: "DataFrame",
    rule: Rule | None = None,
    *,
    truth: str | None = None,
    action: str | None = None,
    gains: Gains | None = None,
    versus: str | Rule | None = None,
    taken: str | None = None,
    propensity: str | None = None,
    weight: str | None = None,
    group: str | None = None,
    prior: Prior | None = None,
    draw: str | None = None,
    keep_actions: bool = False,
    by: str | Sequence[str] | None = None,
    otherwise: Label | None = None,
    on_average: bool = False,
    accept: Accept = None,
) -> Evaluation:
    """What a rule, or a column of actions under `gains`, earns on cases with known outcomes.

    The options are those of `Rule.evaluate`. It reads the DataFrame twice.
    """
    partitions = Partitions.of(cases)
    columns = (
        [versus]
        if isinstance(versus, str)
        else []
        if versus is None
        else data_of(versus).columns_among(partitions.names)
    )
    if rule is not None:
        _refuse_beside("a rule", action=action, gains=gains)
        with accepting(accept):
            data = _for_spark(rule, otherwise, on_average)
            names = partitions.names
            other = Shipped.of(_for_spark(versus, None, on_average)) if isinstance(versus, Rule) else versus
        shipped = Shipped.of(data)
        options: dict[str, Any] = {"truth": truth, "weight": weight, "group": group, "prior": prior, "draw": draw}
        options["keep_actions"] = keep_actions
        with accepting(data.safeguards.accept):
            return evaluate_partitions(
                partitions,
                lambda: rule_evaluator(
                    shipped.opened(), names, versus=other.opened() if isinstance(other, Shipped) else other, **options
                ),
                [*data.columns_among(names), *columns, *([draw] if draw else [])],
                by,
                (taken, propensity),
            )
    if truth is None or action is None or gains is None:
        raise InputError("Give a rule, or truth= and action= (two columns) with gains=.")
    if isinstance(versus, Rule):
        raise InputError("To compare a rule with a column of actions, evaluate the rule with the column as versus=.")
    _refuse_beside("action=", draw=draw, taken=taken, propensity=propensity)
    with checking(table_of(gains), accept):
        evaluator = column_evaluator(table_of(gains), truth, action, versus, weight, group, prior)
        return evaluate_partitions(partitions, lambda: evaluator, [action, *columns], by)


def monitor(
    cases: "DataFrame",
    rule: Rule,
    *,
    reference: "DataFrame | None" = None,
    truth: str | None = None,
    time: str | None = None,
    every: str | None = None,
    by: str | Sequence[str] | None = None,
    draw: str | None = None,
    taken: str | None = None,
    propensity: str | None = None,
) -> Monitoring:
    """`Rule.monitor`, with the same options. Each partition tallies its own cases."""
    partitions = Partitions.of(cases)
    earlier = None if reference is None else SparkPopulation(Partitions.of(reference))
    # As opened from its file, the rule holds no training case that could travel.
    shipped = Shipped.of(data_of(rule)).opened()
    options = Watched(truth, time, every, by, draw, taken, propensity)
    return Monitoring._of(monitor_rule(shipped, SparkPopulation(partitions), partitions.names, earlier, options))


def fit(cases: "DataFrame", *, truth: str, gains: Gains, **options: Any) -> Rule:
    """`gainwise.fit`, with the same options.

    The executors sum over every case for the counts and the validation. The driver does the rest on a sample, and
    grows trees on as many cases as `memory` holds.
    It reads the DataFrame several times, so cache one that is dear to compute or whose rows may change order.
    """
    return _fit(SparkPopulation(Partitions.of(cases)), truth=truth, gains=gains, **options)


def group(records: "DataFrame", **options: Any) -> "DataFrame":
    """`gainwise.group`, with the same options but `format` and `year`. The units come lazily, in no set order."""
    return group_partitions(Partitions.of(records), options)


def _refuse_beside(given: str, **others: object) -> None:
    if names := [name for name, value in others.items() if value is not None]:
        raise InputError(f"{names[0]}= has no effect with {given}. Leave it out.")
