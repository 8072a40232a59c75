"""`gainwise solve`."""

from typing import Annotated, Any

import typer

from gainwise._api.gains import Gains, in_units, table_of
from gainwise._api.planned import PlanSolution
from gainwise._api.solve import Solution, solve_source
from gainwise._base.errors import listed, refuse_beside
from gainwise._base.notes import note
from gainwise._cli import options as o
from gainwise._cli.reading import reads_files
from gainwise._cli.reporting import write_report
from gainwise._cli.terminal import show
from gainwise._data.atomic import check_outputs
from gainwise._data.cells import read_cells
from gainwise._data.evidence import evidence_classes
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table


@reads_files
def solve(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="What is known; --given says in which form.")],
    *,
    given: Annotated[str, o.option("KIND", "What TABLE holds: joint, likelihood, counts, evidence or outcomes.")],
    gains: o.GainsPath = None,
    losses: o.LossesPath = None,
    output: Annotated[str | None, o.option("RULE", "Save the rule here, as JSON.", "--output", "-o")] = None,
    prior: o.PriorText = None,
    versus: Annotated[o.Texts, o.option("RULE", "Score another rule: d1=a,d2=b, or at random d1=a:1/4+b:3/4.")] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show the arithmetic.")] = False,
    let: o.LetTexts = None,
    limit: o.LimitTexts = None,
    always: o.AlwaysTexts = None,
    never: o.NeverTexts = None,
    at_most: o.AtMostTexts = None,
    minimax: o.Minimax = False,
    tests: o.Tests = None,
    report: o.Report = None,
    currency: o.Currency = None,
    volume: o.Volume = None,
    full: o.Full = False,
    as_json: o.Json = False,
    reading: ReadOptions,
) -> None:
    """Find the best rule from stated probabilities, with no cases.

    A joint, likelihood or counts TABLE has classes as rows and measurements as columns. Evidence has the columns
    test and result, then P(result | class) or normal(mean, sd) for each class. Outcomes have the columns action,
    gain and probability.

    Without gains, one limit on false alarms gives the most sensitive rule.

    Examples:
      gainwise solve joint.csv --given joint --gains gains.csv --steps
      gainwise solve tests.csv --given evidence --prior ill=10% --losses losses.csv -o rule.json
      gainwise solve tests.csv --given evidence --prior ill=10% --losses losses.csv --tests prices.csv
      gainwise solve tests.csv --given evidence --at-most well:ill=5%
    """
    check_outputs([output, report], inputs := [table, gains, losses, tests])
    worth = None
    if given == "outcomes":
        others = {"--gains": gains, "--losses": losses, "--versus": versus, "--report": report, "--output": output}
        refuse_beside("--given outcomes", "there are no classes or measurements", dict(others))
    elif gains is not None or losses is not None:
        worth = o.load_gains(gains, losses, reading, lambda: _classes(table, given, reading))
    choices = o.pairs(versus, "--versus", "d1=a,d2=b")
    kind: Any = given
    result = solve_source(
        table,
        in_units(worth, currency, volume),
        kind,
        reading,
        prior=o.prior_from(prior),
        versus={name: _choice(text, worth) for name, text in choices.items()} if choices else None,
        at_most=o.at_most_from(at_most),
        minimax=minimax,
        let=o.let_from(let),
        limit=limit,
        always=always,
        never=never,
        steps=steps,
        tests=tests,
    )
    rule = result.to_rule() if output is not None and isinstance(result, Solution | PlanSolution) else None
    write_report(result, report, inputs)
    if rule is not None and output is not None:
        rule.save(output)
        note(f"Saved the rule to {output}. It reads the column{'s' * (len(rule.columns) > 1)} {listed(rule.columns)}.")
    show(result, as_json=as_json, full=full, then=o.deciding_with(output))


def _classes(table: str, given: str, reading: ReadOptions) -> list[Any]:
    if given == "evidence":
        return evidence_classes(read_cells(table, reading))
    return open_table(table, reading).read().frame[:, 0].to_list()


def _choice(text: str, gains: Gains | None) -> str | dict[str, str]:
    """An action, or a mixture such as a:1/4+b:3/4."""
    if ":" not in text or (gains is not None and table_of(gains).action_index.get(text) is not None):
        return text
    return {action.strip(): chance for action, _, chance in (part.rpartition(":") for part in text.split("+"))}
