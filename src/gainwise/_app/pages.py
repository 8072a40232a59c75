"""What each step shows, and the files that it offers."""

import re
import shlex
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

import gainwise as gw
from gainwise._app.columns import MAX_FILE_BYTES, TOO_LARGE
from gainwise._app.cures import Refusal, refusals
from gainwise._app.examples import EXAMPLES, TEMPLATES
from gainwise._app.jobs import Made
from gainwise._app.recipe import flags
from gainwise._app.settings import MAIN_ROLES, OTHER_ROLES
from gainwise._app.workbench import Workbench
from gainwise._base.errors import quoted
from gainwise._base.text import name_key, number
from gainwise._report.html.page import templates_of

STEPS = {"cases": "Cases", "stakes": "Stakes", "rule": "Rule", "try": "Try", "take": "Take away"}
_MANY_TRIES = 5


def render(work: Workbench, step: str) -> str:
    # A job sets its rule before it ends, so it is asked first.
    job, busy, made = work.maker.job, work.maker.is_busy, work.maker.made
    context = {
        "work": work,
        "settings": work.settings,
        "stakes": work.settings.stakes,
        "job": job,
        "busy": busy,
        "made": made,
        "stale": made is not None and made.recipe != work.recipe,
        "refusals": [*work.problems, *work.maker.refusals],
        "tries": len(work.maker.tried) if len(work.maker.tried) >= _MANY_TRIES else 0,
        **_CONTEXTS[step](work, made),
    }
    constants = {"STEPS": STEPS, "MAX_FILE_BYTES": MAX_FILE_BYTES, "TOO_LARGE": TOO_LARGE}
    html: str = templates_of(__package__).get_template(f"{step}.html").render(step=step, **context, **constants)
    # Messages name files by their paths, and the workbench's own folder means nothing to the user.
    return re.sub(rf"{re.escape(str(escape(work.folder)))}[/\\][0-9]+[/\\]", "", html)


def _cases(work: Workbench, made: Made | None) -> dict[str, Any]:
    role_of = {name: role for role, name in work.settings.roles.items()} | dict.fromkeys(work.settings.ignore, "ignore")
    notes = [x for text in (work.sheet.notes if work.sheet else ()) for x in refusals(gw.InputError(text))]
    return {
        "EXAMPLES": EXAMPLES,
        "MAIN_ROLES": MAIN_ROLES,
        "OTHER_ROLES": OTHER_ROLES,
        "role_of": role_of,
        "notes": notes,
    }


def _stakes(work: Workbench, made: Made | None) -> dict[str, Any]:
    stakes = work.settings.stakes
    context: dict[str, Any] = {"TEMPLATES": TEMPLATES, "sentences": None, "faults": []}
    if work.lacking or not all(map(all, stakes.cells)):
        return context
    (path := work.folder / "gains.csv").write_text(stakes.csv(), "utf-8", newline="")
    try:
        gains = gw.read_gains(path, losses=stakes.losses, decimal=work.recipe.decimal)
    except gw.InputError as error:
        return context | {"faults": [Refusal(line.replace(str(path), "The table")) for line in error.lines]}
    if (len(gains.classes), len(gains.actions)) != (len(stakes.classes), len(stakes.actions)):
        return context | {"faults": [*map(Refusal, gains.notes)]}
    known = {*map(name_key, [*(work.sheet.columns if work.sheet else ()), *work.recipe.options.get("let", ())])}
    unknown = [name for name in gains.columns if name_key(name) not in known and not work.saved]
    faults = [
        Refusal(f"The cases have no column {quoted(x)}. Correct it, or add it as a named value.") for x in unknown
    ]
    values = [row.values() for row in gains.to_dict().values()]
    sentences = [
        [_sentence(name, *cell, gains.holds_losses) for cell in zip(stakes.actions, row, texts, strict=True)]
        for name, row, texts in zip(stakes.classes, values, gains.cells, strict=True)
    ]
    return context | {"sentences": sentences, "faults": faults}


def _sentence(true_class: str, action: str, gain: float | str, text: str, losses: bool) -> str:
    if isinstance(gain, str):
        worth = f"{'costs' if losses else 'earns'} {text}"
    else:
        worth = f"{'earns' if gain > 0 else 'costs'} {number(abs(gain), 9)}" if gain else "earns and costs nothing"
    return f"If the outcome is {quoted(true_class)}, {quoted(action)} {worth}."


def _rule(work: Workbench, made: Made | None) -> dict[str, Any]:
    card = made.rule.scorecard().to_frame().with_row_index("at").to_dicts() if made and _is_card(made) else []
    by_column: dict[str, list[dict[str, Any]]] = {}
    for row in card[1:]:
        by_column.setdefault(row["column"], []).append(row)
    comparison = _comparison(made, work.pinned) if made and work.pinned and work.pinned.recipe != made.recipe else None
    return {"card": by_column, "base": card and card[0], "comparison": comparison}


@lru_cache(maxsize=1)
def _comparison(made: Made, pinned: Made) -> gw.Evaluation | str:
    """Or why there is none."""
    if made.rule.validation is None or pinned.rule.validation is None or made.recipe.cases != pinned.recipe.cases:
        return "The two rules were not measured on the same cases, so they cannot be compared case by case."
    try:
        return made.rule.validation.compared_with(pinned.rule.validation, "the pinned rule")
    except gw.InputError as error:
        return str(error)


def _is_card(made: Made) -> bool:
    return made.rule.to_dict()["scorecard"] is not None


def _try(work: Workbench, made: Made | None) -> dict[str, Any]:
    if made is None:
        return {}
    trial = work.trial
    one, many = trial.of_case(made.rule), trial.of_file(made.rule)
    context = {"trial": trial, "one": one, "many": many, "fields": trial.fields(made.rule, one)}
    if trial.file and many.decisions:
        options = {"rule": made.recipe.rule_name, **trial.options, **trial.file.reading, "output": "decided.csv"}
        context["command"] = " ".join([shlex.join(["gainwise", "decide", trial.file.path.name]), *flags(options)])
        context["summary"] = Markup(many.decisions._repr_html_())
    return context


def _take(work: Workbench, made: Made | None) -> dict[str, Any]:
    if made is None:
        return {}
    try:
        _sql(work, made.rule)
    except gw.InputError as error:
        return {"files": files_of(work), "sql_refusals": refusals(error, training=False)}
    return {"files": files_of(work), "sql_refusals": []}


def _sql(work: Workbench, rule: gw.Rule) -> str:
    sql = work.sql
    return rule.to_sql(sql["dialect"], table=sql["table"] or "", draw=sql["draw"], on_average=bool(sql["on_average"]))


def files_of(work: Workbench) -> dict[str, tuple[str, Callable[[Path], object]]]:
    """By a key that the page knows: each file's name, and how to write it to a path."""
    if (made := work.maker.made) is None:
        return {}
    rule, recipe = made.rule, made.recipe

    def text(content: Callable[[], str]) -> Callable[[Path], object]:
        return lambda path: path.write_text(content(), "utf-8", newline="")

    def copy(source: Path) -> Callable[[Path], object]:
        return lambda path: path.write_bytes(source.read_bytes())

    files = {
        # Saving a rule of an earlier format again would change its fingerprint.
        "rule": (recipe.rule_name, copy(recipe.saved_rule) if recipe.saved_rule and recipe.only_opens else rule.save),
        "report": ("report.html", lambda path: gw.report(rule, path)),
        "sql": ("rule.sql", text(lambda: _sql(work, rule))),
        **{flag: (name, text(content.__str__)) for flag, (name, content) in recipe.files.items()},
    }
    if _is_card(made):
        files["card"] = "scorecard.xlsx", rule.scorecard().save
    if recipe.cases and recipe.cases.path.name in (example.file for example in EXAMPLES.values()):
        files["cases"] = recipe.cases.path.name, copy(recipe.cases.path)
    if work.trial.of_file(rule).decisions is not None:
        files["decisions"] = "decisions.csv", copy(work.trial.output)
    return files


_CONTEXTS = {"cases": _cases, "stakes": _stakes, "rule": _rule, "try": _try, "take": _take}
