"""The rule as users hold it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gainwise._api.decision import Decider, Decision
from gainwise._api.decisions import Decisions, index_of
from gainwise._api.evaluation import Evaluation, as_evaluation
from gainwise._api.explanation import ColumnImportance, Explanation
from gainwise._api.frontier import Frontier
from gainwise._api.gains import Gains, as_gains, table_of
from gainwise._api.history import open_history, row_with_id
from gainwise._api.monitoring import Monitoring
from gainwise._api.result import Result
from gainwise._api.scorecard import Scorecard
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import collecting, note, notes_dict
from gainwise._base.refusals import Accept, accepting
from gainwise._base.text import name_key
from gainwise._core.gains import checking
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.limits import AtMost, Places, Statements, read_limits, texts_in
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._core.units import Units
from gainwise._data.atomic import check_outputs
from gainwise._data.cases import absent_from
from gainwise._data.population import TablePopulation
from gainwise._data.remembered import table_as_fitted
from gainwise._data.table import Table, Tabular, open_table
from gainwise._data.writing import beside, write_table
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.misses import misses_of
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasoning import explain_row
from gainwise._explain.reasons import Reasons, check_count
from gainwise._export.onnx.writing import write_onnx
from gainwise._export.sql.select import rule_to_sql
from gainwise._export.storage.rule_file import read_rule, rule_fingerprint, write_rule
from gainwise._fit.revise import revise_rule
from gainwise._fit.revising_options import (
    Changes,
    kept_limits,
    outcome_roles,
    revised_limits,
    revised_shares,
    revised_table,
)
from gainwise._models.effects.source import NO_PRIOR
from gainwise._models.external.outputs import Outputs
from gainwise._monitoring.monitor import Watched, monitor_rule
from gainwise._policies.exploring import read_rate
from gainwise._report.blocks import Block
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.rule import rule_blocks, rule_brief
from gainwise._rule.card_figures import CardFigures, card_figures
from gainwise._rule.changes import stressed
from gainwise._rule.data import RuleData
from gainwise._rule.evaluating import evaluate_rule
from gainwise._rule.fields import fields_of
from gainwise._rule.frontier import find_frontier
from gainwise._rule.instruction import instruction_of
from gainwise._rule.needed_columns import table_for
from gainwise._rule.run import Run
from gainwise._rule.runner import Runner
from gainwise._rule.safeguards import Safeguards


@dataclass(frozen=True, eq=False, repr=False)
class Rule(Result):
    """A source of probabilities and a policy: it turns cases into actions. Made by `fit`, `revise` or `load`."""

    _data: RuleData

    @property
    def gains(self) -> Gains:
        return as_gains(self._data.table)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that new cases must have. Those that a plan's tests measure may be empty or absent."""
        return self._data.columns

    @property
    def fields(self) -> list[dict[str, Any]]:
        """For a form: each column's `name`, `kind` and `categories`, and the `test` of a plan that measures it."""
        tests = self._data.plan.prices.tests if self._data.plan else ()
        test_of = {name_key(column): test.name for test in tests for column in test.columns}
        return [
            {"name": x.name, "kind": x.kind, "categories": [*x.categories], "test": test_of.get(name_key(x.name))}
            for x in fields_of(self._data, None)
        ]

    @cached_property
    def validation(self) -> Evaluation | None:
        """What the rule earned on cases that it had not seen; None after `folds=0`."""
        return as_evaluation(self._data.validation, self._data) if self._data.validation else None

    @property
    def importance(self) -> ColumnImportance:
        """Which columns matter, and which way each pushes."""

        return ColumnImportance(self._data)

    @property
    def readability_cost(self) -> Interval | None:
        """For a scorecard or a tree: what `auto` earned more per case, on the same folds."""
        return self._data.readability_cost

    @property
    def bins_cost(self) -> Interval | None:
        """For a scorecard with stated bins: what the automatic card earned more per case, on the same folds."""
        return self._data.bins_cost

    @property
    def leaves(self) -> list[dict[str, Any]] | None:
        """For a tree, each leaf's `condition`, `action` and `share` of the training cases. Overrides come first."""
        return cell_wording(self._data.policy).leaves

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the rule's file, by which a revised rule names its parent."""
        return rule_fingerprint(self._data)

    def decide(
        self,
        cases: Tabular,
        *,
        batch: bool = False,
        places: Places | None = None,
        draw: str | None = None,
        prior: Prior | str | None = None,
        seed: int | None = None,
        count: str | None = None,
        limit: Statements = None,
        reasons: int | None = None,
        reason_codes: ReasonCodes | None = None,
        explore: float | str | None = None,
        time: str | None = None,
        output: str | os.PathLike[str] | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> Decisions:
        """An action for each case. The rule's limits are kept exactly on these cases.

        Args:
            cases: A polars or pandas frame, a dictionary of columns, or a path.
            batch: Keep them exactly even if the cases are too few for one place, or the rule was made `on_average`.
            places: How many of these cases may get an action, such as `{"review": 50}`.
            draw: A column of uniform numbers for a randomised rule; by default they follow from the seed and the row.
            prior: These cases' class shares, or "estimate" to infer them.
            seed: For the draws; by default the seed that the rule was fitted with.
            count: A column of how many cases each row stands for. Each of those cases gets a row of the result.
            limit: Limits for this batch, such as "sum(amount if approve) <= 400000". One replaces the rule's own.
            reasons: Give each case at most this many reasons for its action.
            reason_codes: Your wording for them: `{column: wording}`, or a table with `column` and `reason`.
            time: For a limit per period, the column of dates; by default the rule's own.
            explore: Give this share of the cases, such as "2%", another action at random. It adds `propensity`.
            output: Also write the cases here with their decisions, as the command does.
            otherwise: The action for a case that the rule cannot decide. `problem` then says why.
            on_average: Decide each case by itself at the saved prices, which keep the limits only on average.
            accept: Checks to overrule, each as "kind" or "kind:column".
        """
        check_count(reasons, reason_codes)
        with checking(None, accept) as notes:
            limits = read_limits(self._data.table, places=places, limit=limit, batch=True)
            table = open_table(cases).repeated(count)
            rule = self._data.guarded(otherwise, on_average)
            runner = Runner(rule, draw, seed, further=limits, explore=read_rate(explore, rule.policy), time=time)
            run = Run(runner, table, prior, batch=batch)
            why = None if reasons is None else Reasons(run.rule, reason_codes, further=limits, columns=table.columns)
            choice = run.whole()
            given = why.of(choice, reasons) if why and reasons else None
            if why:
                why.tell()
            found = Decisions(replace(choice, encoded=()), run.prior, (), given, index_of(cases, count))
            if output is not None:
                check_outputs([os.fspath(output)], [table.name] * table.is_file)
                write_table([beside(table.read(), found.to_frame(), output)], output)
            return replace(found, notes=tuple(notes))

    def decide_one(
        self,
        case: Mapping[str, Any],
        *,
        draw: float | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> Decision:
        """One case's action, in microseconds. It has the checks of `decide`, and gives the same action.

        Args:
            case: A value for each of the rule's columns, with None where it is not known.
            draw: A uniform number for a randomised rule; by default a fresh one.
            otherwise: As in `decide`. So is `accept`.
            on_average: Use the saved prices. A rule with a capacity or a budget needs this, since one case cannot keep
                it.
        """
        options = otherwise, on_average, accept and repr(accept)
        if (decider := self._deciders.get(options)) is None:
            with accepting(accept):
                decider = self._deciders[options] = Decider(self._data.guarded(otherwise, on_average))
        return decider(case, draw)

    @cached_property
    def _deciders(self) -> dict[object, Decider]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """A decider holds functions that cannot be pickled, and is made again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_deciders"}

    def evaluate(
        self,
        cases: Tabular,
        *,
        truth: str | None = None,
        versus: "str | Rule | None" = None,
        time: str | None = None,
        every: str | None = None,
        outcomes: Tabular | None = None,
        id: str | None = None,
        taken: str | None = None,
        propensity: str | None = None,
        weight: str | None = None,
        group: str | None = None,
        prior: Prior | None = None,
        draw: str | None = None,
        keep_actions: bool = False,
        gains: Gains | None = None,
        let: Let | None = None,
        count: str | None = None,
        by: str | Sequence[str] | None = None,
        currency: str | None = None,
        volume: str | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> Evaluation:
        """What the rule earns on cases with known outcomes. Use cases that it was not fitted on.

        It judges the actions that `decide` gives these cases, and `otherwise`, `on_average` and `accept` are as there.
        `truth`, `weight` and `group` are by default the columns that the rule was fitted with. `versus` is a column of
        actions or another rule. A `prior` corrects both the probabilities and the cases' weights. With `keep_actions`
        it only reweighs the cases. `by` names columns for whose values to give the figures as well. With `gains`
        or `let`, the rule's present actions are judged under those other costs. `count`, `taken`,
        `propensity`, `currency` and `volume` are as in `fit`, and by default the rule's own. `time`, `every`,
        `outcomes` and `id` are as in `monitor`. Of a ledger, it judges the actions that were recorded.
        """
        options: dict[str, Any] = {"truth": truth, "weight": weight, "group": group, "prior": prior, "draw": draw}
        options |= {"taken": taken, "propensity": propensity, "time": time, "every": every}
        units = Units.read(currency, volume)
        options["gains"] = stressed(self._data.table, None if gains is None else table_of(gains), let)
        with checking(None if gains is None else options["gains"], accept) as notes:
            history, recorded = open_history(self._data, cases, outcomes, id)
            rows = self._counted(history, count)
            options["recorded"] = recorded
            rule = self._data.guarded(otherwise, on_average)
            other = versus._data.guarded(otherwise, on_average) if isinstance(versus, Rule) else versus
            found = evaluate_rule(rule, rows, notes, versus=other, keep_actions=keep_actions, by=by, **options)
            found = found._in_units(units)._at_own_volume()
        return as_evaluation(replace(found, notes=tuple(notes)), self._data)

    def monitor(
        self,
        cases: Tabular,
        *,
        outcomes: Tabular | None = None,
        id: str | None = None,
        reference: Tabular | None = None,
        truth: str | None = None,
        time: str | None = None,
        every: str | None = None,
        by: str | Sequence[str] | None = None,
        draw: str | None = None,
        count: str | None = None,
        taken: str | None = None,
        propensity: str | None = None,
        accept: Accept = None,
    ) -> Monitoring:
        """Is the feed intact, have the cases changed, and is the rule still earning? Outcomes are optional.

        Args:
            cases: Recent cases, or the path of a service's ledger. Those whose outcome is not known yet leave it empty.
            outcomes: A table of outcomes that came later, to join to the cases.
            id: The column that names each case in `outcomes`, and in the cases unless they are a ledger's.
            reference: Cases to compare with, in place of those that the rule was fitted on.
            truth: The column of outcomes; by default the one that the rule was fitted on, if it is there.
            time: A column of dates, to give the figures for each period too.
            every: The periods: "day", "week", "month" (the default), "quarter" or "year".
            by: Columns for whose values to give the figures too.
            draw: A column of uniform numbers for a randomised rule.
            count: A column of how many cases each row stands for.
            taken: Where the action changes the outcome, the action that each case got; by default the rule's column.
            propensity: The chance that each case had of getting that action.
            accept: Checks on those two to overrule.
        """
        with collecting() as notes:
            history, recorded = open_history(self._data, cases, outcomes, id)
            rows = table_for(self._data, self._counted(history, count))
            earlier = None if reference is None else self._counted(reference, None, count)
        compared = None if earlier is None else TablePopulation(table_for(self._data, earlier))
        watched = Watched(truth, time, every, by, draw, taken, propensity, recorded)
        with accepting(self._data.safeguards.accept), accepting(accept):
            found = monitor_rule(self._data, TablePopulation(rows), rows.columns, compared, watched)
        return Monitoring._of(replace(found, notes=(*notes, *found.notes)))

    def frontier(
        self,
        cases: Tabular,
        *,
        limit: str | None = None,
        at: Sequence[float | str] | None = None,
        time: str | None = None,
        count: str | None = None,
        accept: Accept = None,
    ) -> Frontier:
        """What the rule could earn on these cases, by its probabilities, as one of its limits moves.

        `limit` is any part of that limit's text. `at` are the bounds to try; by default from half to 1.5 times its own.
        """
        with accepting(accept):
            levels = [at] if isinstance(at, str | int | float) else at
            return Frontier._of(find_frontier(self._data, self._counted(cases, count), limit, levels, time))

    def explain(
        self,
        cases: Tabular,
        *,
        row: int = 0,
        id: object = None,
        prior: Prior | str | None = None,
        draw: str | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> Explanation:
        """Why the case at `row`, counted from 0, gets the action that `decide` gives it.

        In place of `row`, `id` is a label of a pandas index, or a column and its value: `{"claim": "A17"}`.
        """
        table = open_table(cases)
        row = row if id is None else row_with_id(cases, table, id)
        with accepting(accept):
            rule = self._data.guarded(on_average=on_average)
            return Explanation._of(explain_row(rule, table, row, prior=prior, draw=draw))

    def revise(
        self,
        cases: Tabular | None = None,
        *,
        gains: Gains | None = None,
        prior: Prior | str | None = None,
        at_most: AtMost | None = None,
        confidence: float | str | None = None,
        minimax: bool = False,
        no_limits: bool = False,
        truth: str | None = None,
        weight: str | None = None,
        count: str | None = None,
        group: str | None = None,
        time: str | None = None,
        outcomes: Tabular | None = None,
        id: str | None = None,
        versus: str | None = None,
        taken: str | None = None,
        propensity: str | None = None,
        by: str | Sequence[str] | None = None,
        let: Let | None = None,
        limit: Statements = None,
        always: Statements = None,
        never: Statements = None,
        no_overrides: bool = False,
        currency: str | None = None,
        volume: str | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> "Rule":
        """A new rule with the same model, and other gains, class shares or limits. What is not given stays as it is.

        Args:
            cases: With outcomes, they recalibrate the model and validate the new rule. Limits are priced on them.
            gains: New gains for the same classes. The actions may differ.
            prior: New class shares, or "estimate" to infer them from the cases.
            at_most: Limits to add, or to change by name.
            confidence: Guarantee the limits on classes with this probability.
            minimax: The class shares are unknown; make the worst case as good as possible.
            no_limits: Drop the rule's own limits, guarantee and minimax first.
            truth: The column of outcomes. Like `weight` and `group`, it is by default the one given to `fit`.
            weight: A column of sampling weights.
            count: A column of how many cases each row stands for.
            group: A column whose rows stay together in intervals.
            time: For a limit per period, the column of dates; by default the rule's own.
            outcomes: As in `monitor`, with `id`. The cases may be a ledger here too.
            versus: A column of actions to compare with, in place of this rule.
            taken: As in `fit`, and by default the rule's own. So is `propensity`.
            by: Columns for whose values to give the validation's figures too.
            let: Named values to add or change.
            limit: Limits to add. One on the same thing as an old one takes its place.
            always: Overrides to add, after the rule's own.
            never: The same.
            no_overrides: Drop the rule's own overrides first.
            otherwise: As in `fit`. So are `on_average`, `accept`, `currency` and `volume`.
        """
        old = self._data
        if cases is None and (
            prior == "estimate" or truth or weight or count or group or versus or by or outcomes is not None
        ):
            raise InputError(
                "--prior estimate, --truth, --weight, --count, --group, --versus, --by and --outcomes need cases."
            )
        if (taken or propensity) and (cases is None or not old.table.changes_outcome):
            raise InputError(
                "--taken needs cases, and a rule that was fitted with --taken. To learn effects, fit again."
            )
        if prior is not None and old.table.changes_outcome:
            raise InputError(NO_PRIOR)
        kept = kept_limits(old, no_limits=no_limits, no_overrides=no_overrides)
        table = revised_table(
            old, None if gains is None else table_of(gains), let, kept, texts_in(limit, always, never)
        )
        table = table.in_units(currency, volume)
        with accepting(old.safeguards.accept), checking(None if gains is None else table, accept) as notes:
            cases = None if cases is None else open_history(old, cases, outcomes, id)[0]
            rows = (
                None if cases is None else table_as_fitted(self._counted(cases, count), old.reading, old.fitted_columns)
            )
            safeguards = old.safeguards | Safeguards.of(table, otherwise, on_average)
            given = read_limits(table, at_most=at_most, limit=limit, always=always, never=never)
            limits = revised_limits(kept, table, given, confidence, minimax=minimax, has_prior=prior is not None)
            roles = (
                None
                if rows is None
                else outcome_roles(old, rows, truth, weight, group, versus, by, taken, propensity, time)
            )
            # Outcomes show the class shares better than any estimate could.
            estimated = isinstance(prior, str) and prior == "estimate"
            shares = None if prior is None or (estimated and roles) else revised_shares(old, table, prior, rows)
            changes = Changes(
                table, shares, replace(limits, margin=not safeguards.on_average), safeguards, estimated, time
            )
            return Rule(revise_rule(old, self.fingerprint, changes, rows, roles, notes))

    def scorecard(self) -> Scorecard:
        """The card of a scorecard, or of any other rule that adds up points for each column."""
        return Scorecard(card_figures(self._data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as JSON, which `load` opens in this and every later release."""

        write_rule(self._data, path)

    def to_sql(
        self,
        dialect: str,
        *,
        table: str,
        action: str = "action",
        prior: Prior | None = None,
        draw: str | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> str:
        """One SELECT that yields the table's columns and `action`, for "sqlite", "duckdb", "postgres" or "spark".

        `action` renames the added column. A randomised rule needs `draw`, a column of uniform numbers.
        A case that cannot be decided gets NULL, or `otherwise`. SQL keeps a limit only `on_average`.
        """
        with accepting(accept):
            return rule_to_sql(
                self._data.guarded(otherwise, on_average), dialect, table=table, action=action, prior=prior, draw=draw
            )

    def to_onnx(
        self,
        path: str | os.PathLike[str],
        *,
        prior: Prior | None = None,
        draw: str | None = None,
        otherwise: Label | None = None,
        on_average: bool = False,
        accept: Accept = None,
    ) -> None:
        """Write the whole decision as one ONNX model. It needs the `onnx` extra, and takes the options of `to_sql`.

        Each column is an input of doubles or strings. The outputs are `action`, `expected_gains` and `probabilities`.
        """
        with accepting(accept):
            write_onnx(self._data.guarded(otherwise, on_average), self.fingerprint, path, prior=prior, draw=draw)

    def to_dict(self) -> dict[str, Any]:
        data = self._data
        recipe = self._data.recipe
        unvalidated = dict.fromkeys(Evaluation._keys()) | {"cases": recipe.cases}
        return {
            **(self.validation.to_dict() if self.validation else unvalidated),
            "model": recipe.model,
            "monotone": dict(recipe.monotone),
            "columns": list(data.columns),
            "prior": dict(zip(map(str, data.table.classes), data.source.prior.tolist(), strict=True)),
            "importance": {entry.column: entry.evidence for entry in data.importance},
            "calibrated": _calibrated(data),
            "readability_cost": data.readability_cost and data.readability_cost.to_dict(),
            "bins_cost": data.bins_cost and data.bins_cost.to_dict(),
            "leaves": self.leaves,
            "scorecard": self._own_card and Scorecard(self._own_card).to_dict(),
            "currency": data.table.units.currency,
            "volume": data.table.units.volume,
            "revision": data.revision and data.revision.to_dict(),
            **data.safeguards.to_dict(),
            **(data.report or LimitReport()).to_dict(),
            **notes_dict(data.notes),
        }

    def _counted(self, cases: Tabular, count: str | None, usual: str | None = None) -> Table:
        """By `count` or else, if the cases have it, by the `usual` column or the one that the rule was fitted with."""
        table = open_table(cases)
        usual = usual or self._data.recipe.count
        if count is None and usual is not None and not absent_from(table.columns, [usual]):
            note(f"{quoted(usual)} is used as --count, as it was before.")
            count = usual
        return table.repeated(count)

    def _brief(self) -> list[Block]:
        data = self._data
        # The cases are left aside, so that a rule prints the same after it has been saved and loaded.
        misses = misses_of(replace(data.validation, _judged=None), data.typical) if data.validation else []
        return rule_brief(data, instruction_of(data), misses)

    def _blocks(self) -> list[Block]:
        return rule_blocks(self._data, instruction_of(self._data))

    @cached_property
    def _own_card(self) -> CardFigures | None:
        """Only a scorecard's is short enough to show unasked."""
        return card_figures(self._data) if self._data.source.card else None


def load(path: str | os.PathLike[str], *, accept: Accept = None) -> Rule:
    """Open a rule that this or an earlier release saved. One that was changed by hand needs `accept="edited"`."""
    with accepting(accept):
        return Rule(read_rule(path))


def data_of(rule: Rule) -> RuleData:
    if not isinstance(rule, Rule):
        raise InputError(f"Expected a rule from gw.fit or gw.load, not a {type(rule).__name__}.")
    return rule._data


def _calibrated(rule: RuleData) -> dict[str, Any] | None:
    if not isinstance(source := rule.source, Outputs):
        return None
    scale, bias = (dict(zip(map(str, source.labels), x.tolist(), strict=True)) for x in (source.scale, source.bias))
    worth = rule.calibration_worth and rule.calibration_worth.to_dict()
    return {"form": source.calibration, "scale": scale, "bias": bias, "worth": worth}
