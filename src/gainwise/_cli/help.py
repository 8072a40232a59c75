"""`--help` in groups by job, with what a newcomer needs first."""

from collections.abc import Iterable, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

# Each command is a module of this package with a function of the same name.
JOBS = {
    "Make a rule": ("open", "fit", "solve", "roc"),
    "Put it to work": ("decide", "export", "serve"),
    "Understand and check it": ("explain", "evaluate", "frontier", "worth"),
    "Keep it good": ("monitor", "revise"),
    "Records and logs": ("group", "ban"),
}
_FIRST = {
    "fit": "--truth --gains --losses --output --report",
    "open": "--rule --example",
    "solve": "--given --gains --losses --prior --steps",
    "roc": "--truth --positive --score --gains --losses",
    "decide": "--rule --output --reasons",
    "export": "--rule --sql --table --scorecard --output",
    "serve": "--rule --port",
    "explain": "--rule --row",
    "evaluate": "--rule --truth --versus --report",
    "frontier": "--rule --limit --at",
    "worth": "--truth --test --price --gains --losses",
    "monitor": "--rule --time --every --report",
    "revise": "--rule --output --gains --losses --prior",
    "group": "--by --time --every --count --output",
    "ban": "--emit --never --show-assumptions",
}
_MORE = "More options"
_GROUPS = {
    "The model": "--model --features --ignore --monotone --special --tests --memory",
    "Scorecards and trees": "--max-leaves --max-bins --max-columns --points --pdo --bins",
    "Another model's outputs": "--score --probability --logit --calibrate --trained-prior",
    "Gains and class shares": "--gains --losses --let --prior --keep-actions",
    "Limits and overrides": (
        "--at-most --limit --always --never --confidence --minimax --on-average --batch --places "
        "--no-limits --no-overrides"
    ),
    "Measuring the rule": "--truth --versus --versus-rule --by --weight --count --group --time --folds --decisions",
    "A threshold without gains": "--false-positive-rate --false-negative-rate --threshold",
    "What to work out for each unit": "--distinct --sum --mean --min --max --commonest --keep",
    "If a check refuses": "--otherwise --accept",
    _MORE: "",
    "Output": "--output --curve --reason-codes --report --currency --volume --full --json --help",
    "If a file is read wrongly": (
        "--sheet --header-row --no-header --separator --encoding --decimal --date-order --missing --as-text"
    ),
}


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = {"Start here": _FIRST[self.name or ""]} | _GROUPS
        found: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", *groups)}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                titles = (title for title, flags in groups.items() if parameter.opts[0] in flags.split())
                found["Arguments" if parameter.param_type_name == "argument" else next(titles, _MORE)].append(record)
        _write(formatter, found.items())


class GroupedJobs(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, command.short_help or "") for name, command in self.commands.items()}
        _write(formatter, ((job, [rows[name] for name in names if name in rows]) for job, names in JOBS.items()))


def _write(formatter: Any, sections: Iterable[tuple[str, Sequence[tuple[str, str]]]]) -> None:
    for title, rows in sections:
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
