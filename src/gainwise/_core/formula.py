"""From text to a formula. Text is parsed, never executed.

A word is a keyword only where a column's name could not stand, so a column may be called `in`, `log` or `not`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from types import MappingProxyType
from typing import NoReturn

from gainwise._base.bounds import MAX_FORMULA_LENGTH, MAX_FORMULA_NESTING
from gainwise._base.errors import InputError, quoted, suggestion
from gainwise._core.expression import (
    COMPARISONS,
    Formula,
    UndefinedError,
    combined,
    is_condition,
    joined,
    negated,
    parts_of,
)
from gainwise._core.inputs import Reading
from gainwise._core.rational import exact

NO_VALUES: Mapping[str, Fraction] = MappingProxyType({})

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:\s*%)?)|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d]\w*)"
    r"|(?P<text>'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\"|[\u2018\u201c][^\u2019\u201d]*[\u2019\u201d])"
    r"|(?P<sign>[<>=!]=|<>|\*\*|\S)"
)
_SIGNS = {
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{MULTIPLICATION SIGN}": "*",
    "**": "^",
    ";": ",",
    "=": "==",
    "<>": "!=",
    "\N{NOT EQUAL TO}": "!=",
    "≤": "<=",
    "≥": ">=",
}
_FUNCTIONS = ("min", "max", "log", "exp", "if")
# `in` and chains of comparisons repeat a part, so a short text could stand for a huge formula.
_MOST_PARTS = 10_000


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    start: int

    @property
    def word(self) -> str | None:
        """As a keyword or a sign."""
        return (
            self.text.lower()
            if self.kind == "name"
            else _SIGNS.get(self.text, self.text)
            if self.kind == "sign"
            else None
        )

    @property
    def content(self) -> str:
        return self.text[1:-1].replace(self.text[0] * 2, self.text[0]) if self.kind == "text" else self.text


def parse_formula(text: str, place: str, values: Mapping[str, Fraction] = NO_VALUES) -> Formula:
    parser = Parser(text, place, values)
    formula = parser.formula()
    parser.finish()
    return formula


def names_in(texts: Iterable[str]) -> set[str]:
    return {match["name"] or match["quoted"] for text in texts for match in _TOKEN.finditer(text)} - {None}


def check_typed_numbers(text: str, place: str) -> None:
    """Refuses a number that would be read as another. Saved rules are not held to this, so that old ones open."""
    bare = _TOKEN.sub(lambda token: "x" if token.lastgroup in ("quoted", "text") else token[0], text)
    # Where no comma has a space after it, (100,200,300) is a list; but no number in a list starts with 0.
    is_spaced = re.search(r",\s|;|(?i:min|max)\s*\([^()]*,[^()]*,", bare)
    for found in re.finditer(r"(?<![\w.])[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])", bare):
        if is_spaced or re.search(",0", found[0]):
            raise InputError(
                f"{place}: in {quoted(text)}, {found[0]} would be read as separate numbers. Write "
                f"{found[0].replace(',', '')} for one number, or put a space after each comma that parts two."
            )
    for digits in re.findall(r"(?<![\w.])[0-9]{16,}(?![\w.])", bare):
        if re.search(r"(?i)(?<![<>])=|<>|\bin\b", bare) and int(digits) >= 2**53:
            raise InputError(
                f"{place}: in {quoted(text)}, {digits} has more digits than a number can hold, so its neighbours "
                f"would match too. Put an identifier in quotes: '{digits}'."
            )


class Parser:
    """By recursive descent. Overrides and limits add their own forms to it."""

    cure = "Use numbers, column names (in `backticks` if they have spaces), + - * / ^, min, max, log, exp and if."

    def __init__(self, text: str, place: str, values: Mapping[str, Fraction] = NO_VALUES) -> None:
        if len(text) > MAX_FORMULA_LENGTH:
            raise InputError(
                f"{place}: a formula has at most {MAX_FORMULA_LENGTH:,} characters. Compute it as a column."
            )
        self.text = text
        self.place = place
        self._values = values
        self._nesting = 0
        self._tokens = [Token(str(m.lastgroup), m[str(m.lastgroup)], m.start()) for m in _TOKEN.finditer(text)][::-1]
        self._measured: dict[int, tuple[Formula, int, int]] = {}

    def formula(self) -> Formula:
        formula = self._conjunction()
        while self.take("or"):
            formula = self._combine("or", self.as_condition(formula), self.as_condition(self._conjunction()))
        return formula

    def condition(self) -> Formula:
        return self.as_condition(self.formula())

    def as_condition(self, formula: Formula) -> Formula:
        if isinstance(formula, str):
            return Reading(formula, "true")
        if not is_condition(formula):
            self.refuse("a number stands where a condition is needed", "Compare it with something, as in amount > 0.")
        return formula

    def among(self, column: str, values: list[str]) -> Formula:
        return Reading(column, "among", tuple(dict.fromkeys(values)))

    def sum(self) -> Formula:
        formula = self._product()
        while sign := self.take("+", "-"):
            formula = self._combine(sign, formula, self._product())
        return formula

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[-1 - ahead] if len(self._tokens) > ahead else Token("end", "", len(self.text))

    def next(self) -> Token:
        if not self._tokens:
            self.refuse("it ends too early")
        return self._tokens.pop()

    def take(self, *words: str) -> str | None:
        return self._tokens.pop().word if self.peek().word in words else None

    def close(self) -> None:
        if not self.take(")"):
            self.finish()
            self.refuse("a bracket is not closed")

    def finish(self) -> None:
        if self._tokens:
            self.unexpected(self.peek())

    def unexpected(self, token: Token, cure: str | None = None) -> NoReturn:
        if token.kind == "end":
            self.refuse("it ends too early", cure)
        before = self.text[: token.start].rstrip()
        where = f"at character {token.start + 1}" + (f", after {quoted(before[-20:].lstrip())}" if before else "")
        if token.kind == "sign" and token.text in "'\"`":
            self.refuse(f"the quote {where}, is not closed", "Close it.")
        if token.word in ("&", "|", "!"):
            cure = "Write and, or and not as words."
        self.refuse(f"{quoted(token.text)} is not expected there ({where})", cure)

    def refuse(self, cause: str, cure: str | None = None) -> NoReturn:
        raise InputError(f"{self.place}: cannot read {quoted(self.text)}: {cause}. {cure or self.cure}")

    def _conjunction(self) -> Formula:
        formula = self._negation()
        while self.take("and"):
            formula = self._combine("and", self.as_condition(formula), self.as_condition(self._negation()))
        return formula

    def _negation(self) -> Formula:
        count = 0
        while self.peek().word == "not" and (self.peek(1).kind not in ("sign", "end") or self.peek(1).word == "("):
            count = count + 1
            _ = self.next()
        formula = self.comparison()
        for _ in range(count):
            formula = self._combine("not", self.as_condition(formula))
        return formula

    def comparison(self) -> Formula:
        if self.peek().kind == "text" and self.peek(1).word in ("==", "!="):
            value = self.next().content
            sign = self.next().word
            return self._unless(sign == "!=", self.among(self._column(self.sum()), [value]))
        left = self.sum()
        tests = []
        if self.take("is"):
            denied = bool(self.take("not"))
            if not self.take("missing"):
                self.unexpected(self.peek(), "Write: is missing, or is not missing. To compare, write ==.")
            return self._unless(denied, Reading(self._column(left), "missing"))
        if self.peek().word == "in" or (self.peek().word, self.peek(1).word) == ("not", "in"):
            return self._unless(bool(self.take("not")), self._membership(left))
        if self.peek().word in ("==", "!=") and (self.peek(1).kind == "text" or self.peek(1).word in ("true", "false")):
            differs = self.next().word == "!="
            token = self.next()
            if token.kind == "text":
                return self._unless(differs, self.among(self._column(left), [token.content]))
            return self._unless(differs != (token.word == "false"), Reading(self._column(left), "true"))
        while sign := self.take(*COMPARISONS):
            tests.append(self._combine(sign, left, left := self.sum()))
        return self._checked(joined("and", tests)) if tests else left

    def _membership(self, left: Formula) -> Formula:
        self.next()
        if not self.take("("):
            self.unexpected(self.peek(), "List the values in brackets: region in ('north', 'east').")
        texts = []
        numbers = []
        while True:
            if self.peek().kind == "text":
                texts.append(self.next().content)
            elif isinstance(value := self.sum(), Fraction):
                numbers.append(self._combine("==", left, value))
            else:
                self.refuse("a list holds numbers, or text in quotes", "Write it like region in ('north', 'east').")
            if not self.take(",") or self.peek().word == ")":
                break
        self.close()
        if texts and numbers:
            self.refuse("a list mixes text and numbers", "Put quotes around every value, or around none.")
        return self.among(self._column(left), texts) if texts else self._checked(joined("or", numbers))

    def _unless(self, denied: bool, condition: Formula) -> Formula:
        return self._combine("not", condition) if denied else condition

    def _column(self, formula: Formula) -> str:
        if not isinstance(formula, str):
            self.refuse("only a column can be compared with text, or be true or missing", "Name the column alone.")
        return formula

    def _product(self) -> Formula:
        formula = self._factor()
        while sign := self.take("*", "/"):
            formula = self._combine(sign, formula, self._factor())
        return formula

    def _factor(self) -> Formula:
        self._nesting += 1
        self._check_nesting(self._nesting)
        sign = self.take("+", "-")
        formula = self._factor() if sign else self._atom()
        if not sign and self.take("^"):
            formula = self._combine("^", formula, self._factor())
        self._nesting -= 1
        return negated(formula) if sign == "-" else formula

    def _atom(self) -> Formula:
        if self.take("("):
            formula = self.formula()
            self.close()
            return formula
        token = self.next()
        if token.kind == "number":
            return exact(token.text, self.place)
        if token.kind == "name" and self.take("("):
            return self._call(token.text.lower())
        if token.kind == "text":
            self.unexpected(
                token, "Text can only be compared with a column, by ==, != or in. Put a name in `backticks`."
            )
        if token.kind == "sign":
            self.unexpected(token)
        return self._values.get(token.text, token.text)

    def _call(self, name: str) -> Formula:
        if name not in _FUNCTIONS:
            self.refuse(f"{quoted(name)} is not a known function", suggestion(name, _FUNCTIONS).strip())
        values = [self.condition() if name == "if" else self.formula()]
        while self.take(","):
            values.append(self.formula())
        self.close()
        if name in ("min", "max"):
            if len(values) < 2:
                self.refuse(f"{name} needs two or more values")
            formula = values[0]
            for value in values[1:]:
                formula = self._combine(name, formula, value)
            return formula
        if len(values) != (3 if name == "if" else 1):
            self.refuse("if needs a condition and two values" if name == "if" else f"{name} takes one value")
        return self._combine(name, *values)

    def _combine(self, name: str, *parts: Formula) -> Formula:
        try:
            return self._checked(combined(name, *parts))
        except UndefinedError as error:
            self.refuse(str(error))

    def _checked(self, formula: Formula) -> Formula:
        depth, size = self._measure(formula)
        self._check_nesting(depth)
        if size > _MOST_PARTS:
            raise InputError(f"{self.place}: a formula has at most {_MOST_PARTS:,} parts. Compute it as a column.")
        return formula

    def _measure(self, formula: Formula) -> tuple[int, int]:
        """Its depth and size. The formula is kept beside them, so that no other takes its id."""
        if id(formula) not in self._measured:
            parts = [self._measure(part) for part in parts_of(formula)]
            depth = max((depth + 1 for depth, _ in parts), default=0)
            self._measured[id(formula)] = formula, depth, 1 + sum(size for _, size in parts)
        return self._measured[id(formula)][1:]

    def _check_nesting(self, depth: int) -> None:
        if depth > MAX_FORMULA_NESTING:
            raise InputError(
                f"{self.place}: a formula nests at most {MAX_FORMULA_NESTING} deep. Compute it as a column."
            )
