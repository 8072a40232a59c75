"""Options that several commands share, and how their text is read."""

import re
from collections.abc import Sequence
from dataclasses import Field
from typing import Annotated, Any, get_args

import typer

from gainwise._api.gains import Gains, as_gains
from gainwise._base.errors import InputError, quoted
from gainwise._core.gains import with_let
from gainwise._data.grids import ClassesInData, read_gain_table
from gainwise._data.options import ReadOptions
from gainwise._data.table import Table
from gainwise._fit.options import takes_model_options

Texts = list[str] | None


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


CasesPath = Annotated[str, typer.Argument(metavar="CASES", help="A table of cases, or - for standard input.")]
Truth = Annotated[str, option("COL", "The column that holds each case's true class.")]
GainsPath = Annotated[str | None, option("FILE", "What each action earns in each true class.", "--gains")]
LossesPath = Annotated[str | None, option("FILE", "What each action costs in each true class.", "--losses")]
RulePath = Annotated[str | None, option("FILE", "A saved rule.", "--rule")]
Features = Annotated[Texts, option("A,B", "Learn from these columns only.")]
Ignore = Annotated[Texts, option("A,B", "Do not learn from these columns.")]
PriorText = Annotated[
    str | None, option("CLASS=SHARE,...", "The real class shares, such as ill=2%,well=98%.", "--prior")
]
TrainedPrior = Annotated[str | None, option("CLASS=SHARE,...", "The class shares that the outside model learned.")]
Probability = Annotated[
    Texts, option("CLASS=COL", "A class's probability column; two classes need only one. 'p_{class}' names them all.")
]
Logit = Annotated[Texts, option("CLASS=COL", "The same for a model's logits.")]
Weight = Annotated[str | None, option("COL", "Sampling weights.")]
Count = Annotated[str | None, option("COL", "Each row stands for this many cases.")]
Group = Annotated[str | None, option("COL", "Keep rows that share this value, such as a customer's, together.")]
By = Annotated[Texts, option("A,B", "Also give the figures for each value of these columns.")]
Time = Annotated[str | None, option("COL", "Validate on later cases, ordered by this column.")]
Seed = Annotated[int, option("N", "The same seed gives the same result (0).")]
Versus = Annotated[str | None, option("COL", "A column of today's actions, to compare with case by case.")]
Taken = Annotated[str | None, option("COL", "The action that each case got, where that changes the outcome.")]
Propensity = Annotated[str | None, option("COL", "The chance that each case had of getting that action.")]
Explore = Annotated[str | None, option("SHARE", "Give this share of cases, such as 2%, another action at random.")]
Dates = Annotated[str | None, option("COL", "Each case's date, for a limit per period; by default the rule's column.")]
Every = Annotated[
    str | None, option("PERIOD", "day, week, month, quarter or year. By default a month, or a limit's own period.")
]
Outcomes = Annotated[str | None, option("FILE", "Outcomes that came later, to join to the cases by --id.")]
Id = Annotated[str | None, option("COL", "The column that names each case in --outcomes.", "--id")]
Draw = Annotated[str | None, option("COL", "Uniform random numbers from 0 to 1, for a randomised rule.")]
AtMostTexts = Annotated[
    Texts, option("LIMIT", "review=10% of all cases, or ill:discharge=5% of one class. Repeatable.")
]
LetTexts = Annotated[Texts, option("NAME=VALUE", "A value for formulas: lgd=0.6, or a range, lgd=0.45..0.75.", "--let")]
LimitTexts = Annotated[
    Texts, option("TEXT", 'A sum, share or ratio, such as "share(bad if approve) <= 4%". Repeatable.', "--limit")
]
AlwaysTexts = Annotated[
    Texts, option("TEXT", 'Such as "decline if age < 18". The first that matches wins.', "--always")
]
NeverTexts = Annotated[Texts, option("TEXT", 'Such as "approve if amount > 50000". Repeatable.', "--never")]
PlacesTexts = Annotated[Texts, option("ACTION=N", "At most this many of these cases get the action.", "--places")]
Confidence = Annotated[
    str | None, option("SHARE", "Guarantee the limits on classes with this probability, such as 95%.")
]
Tests = Annotated[str | None, option("FILE", "Tests and their prices: plan which to order, one at a time.")]
Minimax = Annotated[bool, typer.Option("--minimax", help="The class shares are unknown: make the worst case best.")]
ReasonCodes = Annotated[str | None, option("FILE", "Your wording for the reasons: a table with column and reason.")]
Otherwise = Annotated[
    str | None, option("ACTION", "For a case that the rule cannot decide. The output then adds the column problem.")
]
OnAverage = Annotated[
    bool, typer.Option("--on-average", help="Limits need hold only on average: no margin, and saved prices.")
]
AcceptTexts = Annotated[Texts, option("KIND[:COL]", "Go on although this check refuses. Repeatable.", "--accept")]
Report = Annotated[str | None, option("HTML", "Write a one-file report.")]
Currency = Annotated[str | None, option("UNIT", "The unit of the gains, such as EUR, for the text and the report.")]
Volume = Annotated[
    str | None, option("TEXT", 'How many cases the rule will meet, such as "12000 per year", for a total.')
]
Full = Annotated[bool, typer.Option("--full", help="Print every table, and not just one screen.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, which always holds gains.")]

# A value ends at the next comma. Names may hold commas and equals signs, as "<=50K" does.
_PAIR = re.compile(r"\s*(.+?)=([^=,]*)(?:,|$)", re.DOTALL)


def _as_flag(declared: Field[Any]) -> Any:
    kinds = get_args(declared.type) or (declared.type,)
    kind: Any = next((number for number in (int, float) if number in kinds), str)
    kind = list[str] if Sequence[str] in kinds else kind
    return Annotated[kind | None, option(declared.metadata["metavar"], declared.metadata["help"])]


model_options = takes_model_options(_as_flag)


def load_gains(
    gains: str | None, losses: str | None, reading: ReadOptions, classes: ClassesInData | None = None, let: Texts = None
) -> Gains:
    if (gains is None) == (losses is None):
        raise InputError("Give one of --gains FILE and --losses FILE: what each action is worth in each true class.")
    table = read_gain_table(gains or losses, losses=losses is not None, options=reading, classes=classes)
    return as_gains(with_let(table, let_from(let)))


def let_from(texts: Texts) -> dict[str, str] | None:
    return pairs(texts, "--let", "lgd=0.6 or lgd=0.45..0.75, with a point for decimals")


def classes_in(source: Table, truth: str) -> ClassesInData:
    return lambda: [text for text in source.read([truth]).distinct(truth).spellings if text is not None]


def pairs(texts: str | Sequence[str] | None, flag: str, example: str) -> dict[str, str] | None:
    """`a=1,b=2`, in one option or several, as a dictionary."""
    if not texts:
        return None
    found: dict[str, str] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        matches = list(_PAIR.finditer(text))
        if not matches or matches[-1].end() != len(text):
            raise InputError(f"{flag}: cannot read {quoted(text)}. Write it like {example}.")
        for match in matches:
            if (name := match[1].strip()) in found:
                raise InputError(f"{flag}: {quoted(name)} is named twice. Name it once.")
            found[name] = match[2].strip()
    return found


def output_columns(texts: Texts, flag: str = "--probability") -> dict[str, str] | str | None:
    """Each class's column, or the one name that stands for them all."""
    if texts and any("{class}" in text for text in texts):
        if len(texts) > 1:
            raise InputError(f"{flag}: a name with {{class}} stands for every class's column. Give it alone.")
        return texts[0]
    return pairs(texts, flag, "bad=p_bad, or 'p_{class}' for every class")


def classes_named(columns: dict[str, str] | str, cases: Table | None) -> ClassesInData:
    if not isinstance(columns, str):
        return lambda: list(columns)
    pattern = re.compile("(.+)".join(map(re.escape, columns.split("{class}"))))
    return lambda: [found[1] for name in (cases.columns if cases else ()) if (found := pattern.fullmatch(name))]


def prior_from(text: str | None, flag: str = "--prior") -> Any:
    return text if text == "estimate" else pairs(text, flag, "ill=2%,well=98%")


def at_most_from(texts: Texts) -> dict[str, str] | None:
    return pairs(texts, "--at-most", "review=10% or ill:discharge=5%")


def column_names(texts: Texts, source: Table | str | None) -> list[str] | None:
    """`a,b`, in one option or several. A column whose own name holds a comma is given alone."""
    if not texts:
        return None
    columns = source.columns if isinstance(source, Table) else ()
    return [name.strip() for text in texts for name in ([text] if text in columns else text.split(",")) if name]


def deciding_with(rule: str | None) -> list[str]:
    """The command that follows the saving of a rule."""
    return [] if rule is None else ["decide", "NEW_CASES", "--rule", rule, "-o", "decisions.csv"]
