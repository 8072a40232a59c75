"""`gainwise export`."""

import sys
from pathlib import Path
from typing import Annotated

from gainwise._api.decide import to_sql
from gainwise._api.gains import table_of
from gainwise._api.result import blocks_of
from gainwise._api.rule import Rule
from gainwise._base.errors import InputError, refuse_beside
from gainwise._base.notes import collecting, note, notes_dict
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.terminal import print_json, print_text
from gainwise._core.priors import Prior
from gainwise._data.atomic import check_outputs, replacing
from gainwise._data.options import ReadOptions
from gainwise._export.sql.select import rule_to_sql, stated_prior
from gainwise._export.storage.rule_file import read_rule
from gainwise._report.blocks import as_text


@reads_files
def export(
    *,
    sql: Annotated[str | None, o.option("DIALECT", "sqlite, duckdb, postgres or spark.", "--sql")] = None,
    table: Annotated[
        str | None, o.option("NAME", "The table or view of cases; SCHEMA.NAME works too.", "--table")
    ] = None,
    scorecard: Annotated[str | None, o.option("FILE", "Write an additive rule's points here: .csv or .xlsx.")] = None,
    onnx: Annotated[str | None, o.option("FILE", "Write the whole decision here, as one ONNX model.")] = None,
    rule: o.RulePath = None,
    probability: o.Probability = None,
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    let: o.LetTexts = None,
    prior: o.PriorText = None,
    trained_prior: o.TrainedPrior = None,
    draw: o.Draw = None,
    action: Annotated[str, o.option("COL", "The name of the added column (action).", "--action")] = "action",
    otherwise: o.Otherwise = None,
    always: o.AlwaysTexts = None,
    never: o.NeverTexts = None,
    on_average: o.OnAverage = False,
    output: Annotated[str | None, o.option("FILE", "Write the SQL here.", "--output", "-o")] = None,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Print a rule as one SQL SELECT, or write it as an ONNX model or a scorecard.

    The SELECT yields the table's columns and action, which is NULL for a row that the rule cannot decide.

    Examples:
      gainwise export --rule rule.json --sql postgres --table applications
      gainwise export --probability bad=pd --gains gains.csv --sql duckdb --table scored
      gainwise export --rule rule.json --onnx rule.onnx
      gainwise export --rule rule.json --scorecard card.xlsx
    """
    check_outputs([output, scorecard, onnx], [rule, gains, losses])
    shares = o.prior_from(prior)
    outside = {"--probability": probability, "--gains": gains, "--losses": losses, "--let": let}
    outside |= {"--always": always, "--never": never, "--trained-prior": trained_prior}
    if onnx is not None:
        others = {
            "--sql": sql,
            "--table": table,
            "--scorecard": scorecard,
            "--output": output,
            "--action": action != "action",
        }
        refuse_beside("--onnx", "that writes a saved rule to its own file", others | outside)
        if rule is None:
            raise InputError(
                "--onnx needs --rule FILE. For another model's probabilities, make one with fit --probability."
            )
        with collecting() as notes:
            Rule(read_rule(rule)).to_onnx(onnx, prior=shares, draw=draw, otherwise=otherwise, on_average=on_average)
            note(f"Saved the model to {onnx}.")
        return print_json({"onnx": onnx, **notes_dict(notes)}) if as_json else None
    if scorecard is not None:
        for_sql = {
            "--sql": sql,
            "--table": table,
            "--draw": draw,
            "--action": action != "action",
            "--output": output,
            "--otherwise": otherwise,
        }
        refuse_beside("--scorecard", "that writes the card to its own file, and no SQL", dict(for_sql))
        refuse_beside("--scorecard", "a card is made from --rule", outside)
        return _export_card(rule, shares, scorecard, as_json=as_json)
    if sql is None or table is None:
        raise InputError("Give --sql DIALECT with --table NAME, --onnx FILE or --scorecard FILE.")
    with collecting() as notes:
        if rule is not None:
            refuse_beside("--rule", "a rule carries its own model and gains, which fit sets", outside)
            data = read_rule(rule).guarded(otherwise, on_average)
            text = rule_to_sql(data, sql, table=table, draw=draw, prior=shares, action=action, reading=reading)
            note(data.table.sentence())
            for sentence in data.safeguards.sentences():
                note(sentence)
        elif columns := o.output_columns(probability):
            refuse_beside("--probability", "without limits nothing is randomised", {"--draw": draw})
            given = o.load_gains(gains, losses, reading, o.classes_named(columns, None))
            trained = o.prior_from(trained_prior, "--trained-prior")
            text = to_sql(
                columns,
                given,
                sql,
                table=table,
                prior=shares,
                trained_prior=trained,
                action=action,
                let=o.let_from(let),
                always=always,
                never=never,
                otherwise=otherwise,
            )
            note(table_of(given).sentence())
        else:
            raise InputError("Give --rule FILE, or --probability CLASS=COL with --gains FILE.")
    # Always UTF-8: a category escaped for the terminal's encoding would no longer match.
    content = f"{text}\n".encode()
    if output is not None and output != "-":
        with replacing(Path(output)) as file:
            file.write(content)
    elif not as_json:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    if as_json:
        print_json({"dialect": sql, "sql": text, **notes_dict(notes)})
    return None


def _export_card(rule: str | None, prior: Prior | None, path: str, *, as_json: bool) -> None:
    if rule is None:
        raise InputError("--scorecard needs --rule FILE. Make one with fit --model scorecard.")
    if path == "-" and as_json:
        raise InputError("--scorecard - and --json would share standard output. Name a file.")
    with collecting() as notes:
        data = read_rule(rule).with_prior(stated_prior(prior))
        try:
            card = Rule(data).scorecard()
        except InputError as error:
            raise InputError(f"--scorecard: {rule}: {error}") from error
        card.save(path)
        if not data.source.card:
            note("Rounding these points would change decisions. For whole points, fit with --model scorecard.")
        if not data.bin_counts:
            note("This rule keeps no counts of cases by bin, so the card's cases and shares are empty.")
        if path != "-":
            note(f"Saved the card to {path}.")
    if as_json:
        print_json(card.to_dict() | notes_dict(notes))
    elif path != "-":
        # The table of points is in the file, and what follows it says how to decide.
        print_text(as_text(blocks_of(card, full=True)[1:]))
