"""The work in progress, and each edit that the page can make to it."""

from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any

import gainwise as gw
from gainwise._app.columns import MOST_CLASSES, OpenFile
from gainwise._app.cures import Refusal, refusals
from gainwise._app.examples import EXAMPLES, TEMPLATES
from gainwise._app.jobs import Job, Made, Maker
from gainwise._app.recipe import FitCall
from gainwise._app.settings import STATEMENTS, CaseFile, Settings, TypedGains
from gainwise._app.trying import Tryout
from gainwise._base.errors import quoted

_LISTS = ("missing", "as_text")
_TEXTS = ("sheet", "separator", "encoding", "decimal", "date_order")


class Workbench:
    """`folder` is its own, and holds every file that it writes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._numbers = count()
        self.settings = Settings()
        self.sheet: OpenFile | None = None
        self.unread: CaseFile | None = None  # a file that was refused, which other options may yet read
        self.problems: list[Refusal] = []  # with that file, or with the last edit
        self.saved: gw.Rule | None = None
        self.maker = Maker(self.new_folder())
        self.pinned: Made | None = None
        self.trial = Tryout(self.new_folder() / "decisions.csv")
        self.sql: dict[str, Any] = {"dialect": "postgres", "table": "cases", "draw": None, "on_average": False}

    def new_folder(self) -> Path:
        (folder := self.folder / str(next(self._numbers))).mkdir()
        return folder

    @property
    def recipe(self) -> FitCall:
        return FitCall.of(self.settings, self.saved)

    @property
    def lacking(self) -> str | None:
        """The step that must be done before a rule can be made."""
        if self.saved is None and not (self.sheet and "truth" in self.settings.roles and self.values_of("truth")):
            return "cases"
        return None if self.settings.stakes.classes else "stakes"

    def values_of(self, role: str) -> list[str]:
        name = self.settings.roles.get(role)
        return self.sheet.columns[name].values if self.sheet and name else []

    def open_rule(self, path: Path, rule: gw.Rule) -> None:
        self.saved = rule
        self.settings.saved_rule = path
        self.settings.stakes = TypedGains.of(rule.gains)
        self.fit()

    def open_cases(self, file: CaseFile) -> None:
        """If it cannot be read, the last file stays."""
        try:
            sheet = OpenFile.read(file)
        except gw.InputError as error:
            self.unread = file
            self.problems = refusals(error, training=False)
            return
        if not self.sheet or self.sheet.file.path != file.path or [*self.sheet.columns] != [*sheet.columns]:
            self.settings.keep_columns([*sheet.columns])
            self.maker.tried = []
        self.sheet = sheet
        self.settings.cases = file
        self.unread = None
        self.problems = self.maker.refusals = []

    def open_example(self, name: str) -> None:
        example = EXAMPLES[name]
        example.cases().write_csv(path := self.new_folder() / example.file)
        self.maker.cancel()
        self.saved = self.pinned = self.maker.made = None
        self.settings = Settings(roles=dict(example.roles), prices=dict(example.prices))
        self.trial = Tryout(self.trial.output)
        self.open_cases(CaseFile(path))
        self._start_from(name)

    def open_new_cases(self, file: CaseFile) -> None:
        self.trial = Tryout(self.trial.output, self.trial.case, self.trial.asked, file)

    def fit(self) -> None:
        if self.lacking is None:
            settings = deepcopy(self.settings)
            recipe = FitCall.of(settings, self.saved)
            self.maker.start(
                Job(recipe, settings, self.sheet.opened if self.sheet and recipe.cases else None, self.saved)
            )

    def edit(self, step: str, name: str, value: str) -> None:
        """`name` is a control's, such as "cell.0.1". On the step that shows the rule, the rule follows each edit."""
        self.problems = self.problems if self.unread and step == "cases" else []
        what, *places = name.split(".")
        if step == "try":
            return self._edit_trial(what, places, value)
        if step == "take":
            return self.sql.update({what: value or None} if what in self.sql else {})
        before = self.recipe
        match what:
            case "example":
                self.open_example(value)
            case "cancel":
                return self.maker.cancel()
            case "pin":
                self.pinned = self.maker.made if value else None
            case "restore" if self.pinned:
                self.settings = deepcopy(self.pinned.settings)
                self.sheet = OpenFile.read(self.settings.cases) if self.settings.cases else None
            case "reading" if file := self.unread or self.settings.cases:
                self.open_cases(_with_option(file, places[0], value))
            case "role" | "use":
                self._give_role(what, places[0], value)
            case "template":
                self._start_from(value)
            case "bin" if self.maker.job:
                raise gw.InputError(
                    "The card is about to change, so that edit was not made. Make it again on the new one."
                )
            case "bin" if self.maker.made:
                card = self.maker.made.rule.scorecard().to_frame().to_dicts()
                self.settings.edit_bin(card, int(places[1]), places[0], value)
            case _:
                self._edit_settings(what, [*map(int, filter(str.isdecimal, places))], value)
        if self.recipe != before:
            self.maker.refusals = [x for x in self.maker.refusals if all(c[1:] != (name, value) for c in x.cures)]
        if what == "fit" or (step == "rule" and self.recipe != before):
            self.fit()
        return None

    def _edit_settings(self, what: str, at: list[int], value: str) -> None:
        settings = self.settings
        stakes = settings.stakes
        match what:
            case "cell":
                stakes.cells[at[0]][at[1]] = value
            case "action":
                stakes.rename_action(at[0], value)
            case "add_action":
                stakes.add_action()
            case "drop_action":
                stakes.drop_action(int(value))
            case "share":
                stakes.shares[stakes.classes[at[0]]] = value
            case "at_most":
                stakes.at_most[stakes.actions[at[0]]] = value
            case "sense":
                stakes.losses = value == "losses"
            case "price" if self.sheet:
                settings.prices[[*self.sheet.columns][at[0]]] = value
            case "model":
                settings.model = value
            case "reset_bins":
                settings.bins.pop(value, None)
            case "accept":
                settings.accept += [entry for entry in value.split("\n") if entry not in settings.accept]
            case "unaccept":
                settings.accept = [entry for entry in settings.accept if entry != value]
            case "on_average" | "no_limits":
                setattr(settings, what, bool(value))
            case _ if what in STATEMENTS:
                settings.statements[what] = value

    def _edit_trial(self, what: str, places: list[str], value: str) -> None:
        trial = self.trial
        match what:
            case "case" if self.maker.made:
                trial.case[self.maker.made.rule.fields[int(places[0])]["name"]] = value
            case "decide":
                trial.asked = True
            case "clear":
                trial.case, trial.asked = {}, False
            case "reading" if trial.file:
                trial.file = _with_option(trial.file, places[0], value)
            case "accept":
                trial.accept += value.split("\n")
            case "otherwise":
                trial.otherwise = value

    def _give_role(self, what: str, place: str, value: str) -> None:
        """A "role" control names a role and gives a column. A "use" control does the reverse."""
        columns = self.sheet.columns if self.sheet else {}
        column, role = (value, place) if what == "role" else ([*columns][int(place)], value)
        if column and role == "truth" and len(columns[column].values) < 2:
            text = (
                f"An outcome needs from 2 to {MOST_CLASSES} different values, and {quoted(column)} does not have that."
            )
            self.problems = [Refusal(f"{text} Choose another column, or sort this one's values into classes.", column)]
            return
        untouched = self.settings.stakes in (TypedGains(), self._blank())
        self.settings.give_role(columns[column].name if column else "", role)
        if untouched:
            self.settings.stakes = self._blank()

    def _blank(self) -> TypedGains:
        classes = self.values_of("truth")
        classes = sorted(classes) if len(classes) > 2 else classes
        actions = self.values_of("taken") or self.values_of("versus") or classes
        return TypedGains([*classes], [*actions], [[""] * len(actions) for _ in classes])

    def _start_from(self, name: str) -> None:
        """A template takes the commonest class for the usual one."""
        classes = self.values_of("truth") or self.settings.stakes.classes
        columns = self.sheet.columns if self.sheet else {}
        self.settings.stakes = TEMPLATES[name].stakes(classes, columns) if name else self._blank()


def _with_option(file: CaseFile, name: str, text: str) -> CaseFile:
    value: Any = text
    if name in _LISTS:
        value = [part.strip() for part in text.split(";") if part.strip()]
    elif name == "header_row":
        value = int(text) if text.isdecimal() else text
    elif name not in _TEXTS:
        raise KeyError(name)
    return CaseFile(file.path, {key: x for key, x in {**file.reading, name: value}.items() if x})
