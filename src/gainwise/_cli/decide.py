"""`gainwise decide`."""

from typing import Annotated

import polars as pl
import typer

from gainwise._api.decisions import DecisionCounts
from gainwise._api.gains import table_of
from gainwise._base.errors import InputError, refuse_beside
from gainwise._base.notes import collecting, note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import print_json, show
from gainwise._core.gains import check_gains, with_let
from gainwise._core.limits import read_limits, texts_in
from gainwise._core.priors import read_trained_prior
from gainwise._data.atomic import check_outputs
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._data.writing import beside, write_table
from gainwise._explain.reasons import Reasons, check_count
from gainwise._export.storage.rule_file import read_rule
from gainwise._models.external.outputs import named_columns
from gainwise._policies.exploring import read_rate
from gainwise._report.blocks import as_text
from gainwise._report.text.policy import limit_blocks, limit_sentences
from gainwise._rule.choice import Choice
from gainwise._rule.data import outside_rule
from gainwise._rule.run import Run
from gainwise._rule.runner import Runner


@reads_files
def decide(
    cases: o.CasesPath,
    *,
    rule: o.RulePath = None,
    probability: o.Probability = None,
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    output: Annotated[
        str | None, o.option("FILE", "Write here: .csv, .parquet, .jsonl or .xlsx.", "--output", "-o")
    ] = None,
    reasons: Annotated[int | None, o.option("N", "Add the main reasons for each action, at most this many.")] = None,
    reason_codes: o.ReasonCodes = None,
    batch: Annotated[
        bool,
        typer.Option(
            "--batch", help="Keep the limits exactly even on a few cases, or where the rule keeps them on average."
        ),
    ] = False,
    on_average: o.OnAverage = False,
    otherwise: o.Otherwise = None,
    places: o.PlacesTexts = None,
    let: o.LetTexts = None,
    limit: o.LimitTexts = None,
    always: o.AlwaysTexts = None,
    never: o.NeverTexts = None,
    at_most: o.AtMostTexts = None,
    minimax: o.Minimax = False,
    prior: Annotated[str | None, o.option("CLASS=SHARE,...", "These cases' class shares, or: estimate.")] = None,
    trained_prior: o.TrainedPrior = None,
    count: o.Count = None,
    explore: o.Explore = None,
    time: o.Dates = None,
    draw: o.Draw = None,
    seed: Annotated[int | None, o.option("N", "For a randomised rule's draws; by default the rule's own.")] = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Choose an action for each case, by a rule or from anyone's probabilities.

    Writes the input's columns, then action, expected_gain and each class's probability. A rule that was made with
    --tests adds next_test, which is empty when it is best to stop.

    Examples:
      gainwise decide new.csv --rule rule.json --reasons 4 -o decisions.csv
      gainwise decide scored.csv --probability bad=pd --gains gains.csv
    """
    check_outputs([output], [cases, rule, gains, losses, reason_codes])
    check_count(reasons, reason_codes)
    counts = o.pairs(places, "--places", "review=50")
    shares = o.prior_from(prior)
    with collecting() as notes:
        source = open_table(cases, reading).repeated(count)
        if rule is not None:
            given = {"--probability": probability, "--gains": gains, "--losses": losses, "--at-most": at_most}
            others: dict[str, object] = {
                **given,
                "--let": let,
                "--always": always,
                "--never": never,
                "--minimax": minimax,
                "--trained-prior": trained_prior,
            }
            refuse_beside(
                "--rule", "a rule carries its own model, gains and limits, which fit sets and revise changes", others
            )
            data = read_rule(rule)
        elif columns := o.output_columns(probability):
            table = table_of(o.load_gains(gains, losses, reading, o.classes_named(columns, source)))
            table = with_let(table, o.let_from(let), texts_in(limit, always, never))
            check_gains(table)
            overrides = read_limits(table, always=always, never=never).overrides
            trained = read_trained_prior(shares, o.prior_from(trained_prior, "--trained-prior"), table.class_index)
            data = outside_rule(table, named_columns(table, columns, "--probability", source), trained, overrides)
        else:
            raise InputError("Give --rule FILE, or --probability CLASS=COL with --gains FILE.")
        limits = read_limits(
            data.table,
            at_most=o.at_most_from(at_most),
            places=counts,
            minimax=minimax,
            has_prior=shares is not None,
            limit=limit,
            batch=True,
        )
        rate = read_rate(explore, data.policy)
        run = Run(
            Runner(data.guarded(otherwise, on_average), draw, seed, further=limits, explore=rate, time=time),
            source,
            shares,
            batch=batch,
        )
        why = None
        if reasons is not None:
            why = Reasons(run.rule, reason_codes, further=limits, columns=source.columns, reading=reading)

        def added(choice: Choice) -> pl.DataFrame:
            return choice.frame().hstack(why.of(choice, reasons) if why and reasons else [])

        to_file = output not in (None, "-")
        rows = []
        if as_json and not to_file:
            rows = [row for _, choice in run.chunks() for row in added(choice).to_dicts()]
        else:
            write_table((beside(chunk, added(choice), output) for chunk, choice in run.chunks()), output)
        if why:
            why.tell()
    waiting = run.tally.next_tests if data.plan else None
    summary = DecisionCounts(
        data.table, run.tally.counts.tolist(), run.report, run.prior, tuple(notes), waiting, run.tally.problems
    )
    if to_file:
        then = ["explain", cases, "--rule", rule, "--row", "0"] if rule and cases != "-" and not count else []
        show(summary, as_json=as_json, full=full, then=then)
    elif as_json:
        print_json(summary.to_dict() | {"decisions": rows})
    else:
        lines = as_text(limit_blocks(run.report)).splitlines() if full else limit_sentences(run.report, data.table)
        for line in (summary.sentence(), *lines, data.table.sentence()):
            note(line)
