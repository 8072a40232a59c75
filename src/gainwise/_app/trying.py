"""The fourth step: one typed case, and a file of new ones."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gainwise as gw
from gainwise._app.cures import Refusal, refusals
from gainwise._app.settings import CaseFile

_REASONS = 3


@dataclass(eq=False)
class Answer:
    decisions: gw.Decisions | None = None
    refusals: list[Refusal] = field(default_factory=list)


@dataclass(eq=False)
class Tryout:
    output: Path
    case: dict[str, str] = field(default_factory=dict)
    asked: bool = False
    file: CaseFile | None = None
    accept: list[str] = field(default_factory=list)  # of the file
    otherwise: str | None = None
    _last: tuple[object, Answer] | None = None

    def of_case(self, rule: gw.Rule) -> Answer:
        if not self.asked:
            return Answer()
        case = {x["name"]: [self.case.get(x["name"], "")] for x in rule.fields}
        try:
            return Answer(rule.decide(case, reasons=_REASONS, on_average=True))
        except gw.InputError as error:
            return Answer(None, [Refusal(_for_a_form(x.text), x.column) for x in refusals(error)])

    def fields(self, rule: gw.Rule, answer: Answer) -> list[dict[str, Any]]:
        """A plan's tests appear as it orders them."""
        ordered = {x["test"] for x in rule.fields if self.case.get(x["name"])}
        shown = {None, *ordered, answer.decisions.next_test[0] if answer.decisions else None}
        return sorted((x for x in rule.fields if x["test"] in shown), key=lambda x: self._turn(x))

    def _turn(self, column: dict[str, Any]) -> int:
        entered = [name for name, value in self.case.items() if value]
        return -1 if column["test"] is None else (*entered, column["name"]).index(column["name"])

    def of_file(self, rule: gw.Rule) -> Answer:
        """It also writes the decisions to `output`."""
        if self.file is None:
            return Answer()
        if self._last is None or self._last[0] != (rule, self.file, self.options):
            self.output.unlink(missing_ok=True)
            try:
                cases = gw.open_cases(self.file.path, **self.file.reading)
                answer = Answer(rule.decide(cases, output=self.output, **self.options))
            except gw.InputError as error:
                answer = Answer(None, refusals(error, [*map(str, rule.gains.actions)], training=False))
            self._last = (rule, self.file, self.options), answer
        return self._last[1]

    @property
    def options(self) -> dict[str, Any]:
        options = {"reasons": _REASONS, "otherwise": self.otherwise, "accept": [*self.accept]}
        return {name: value for name, value in options.items() if value}


def _for_a_form(message: str) -> str:
    """Without the message's place in a table, or the cures that take a flag."""
    first, *rest = message.split(": ", 1)[-1].split(". ")
    text = ". ".join([first, *(sentence for sentence in rest if "--" not in sentence)]).removesuffix(".")
    return f"{text[:1].upper()}{text[1:]}."
