"""Reading the text of --limit, --always and --never."""

from fractions import Fraction
from typing import Any

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._core.constraints import Constraint, ShareLimit
from gainwise._core.expression import (
    ONE,
    ZERO,
    Formula,
    IsOneOf,
    UndefinedError,
    columns_of,
    combined,
    leaves_of,
    rewritten,
)
from gainwise._core.formula import Parser, names_in
from gainwise._core.gains import GainTable
from gainwise._core.overrides import Override
from gainwise._core.rational import written
from gainwise._core.stated_limits import Budget, Cells, GroupRatio, ShareAmong

_KINDS = ("sum", "count", "share", "ratio")
_PERIODS = ("day", "week", "month")


def parse_override(text: str, table: GainTable, *, always: bool) -> Override:
    return _OverrideParser(text.strip(), "--always" if always else "--never", table).override(always=always)


def parse_limit(text: str, table: GainTable) -> Constraint:
    """A ratio comes back without its groups, which only cases can show."""
    return _LimitParser(text.strip(), "--limit", table).limit()


class _PolicyParser(Parser):
    def __init__(self, text: str, place: str, table: GainTable) -> None:
        super().__init__(text, place, {value.name: value.low for value in table.values})
        self.table = table
        names = names_in([text])
        for named in table.values:
            if named.is_range and named.name in names:
                self.refuse(f"{named.name} is known only as a range, and a policy must be definite", "Use one value.")


class _OverrideParser(_PolicyParser):
    cure = "Write an action and a condition, like: decline if age < 18 and region in ('north', 'east')."

    def override(self, *, always: bool) -> Override:
        first = self.peek()
        # An action's name may hold spaces or signs, so it runs up to the word "if".
        self.next()
        while self.peek().kind != "end" and self.peek().word != "if":
            if self.peek().word in ("when", "where", "unless"):
                self.unexpected(self.peek())
            self.next()
        name = self.text[: self.peek().start].strip()
        if self.table.action_index.get(name) is None and name in (first.text, f"`{first.text}`"):
            name = first.content
        if self.peek().kind == "end" and self.table.action_index.get(name) is None and " " in name:
            self.refuse('it needs an action, then "if"')
        action = self.table.action_index.find(name, self.place)
        condition = self.condition() if self.take("if") else ONE
        self.finish()
        return Override(self.text, always, action, condition)

    def as_condition(self, formula: Formula) -> Formula:
        if isinstance(formula, str) and formula in self.table.classes:
            self.refuse(
                f"{quoted(formula)} is a class, which is unknown when deciding",
                f"Limit its share with --limit. For a column of that name, write {formula} == true.",
            )
        return super().as_condition(formula)


class _LimitParser(_PolicyParser):
    cure = (
        'Write it like "sum(amount if approve) <= 2500 per case", "count(review) <= 40 per day", '
        '"share(bad if approve) <= 4%" '
        'or "ratio(approve by sex) >= 80%".'
    )

    def limit(self) -> Constraint:
        if not (kind := self.take(*_KINDS)) or not self.take("("):
            self.refuse(
                "a limit starts with sum(, count(, share( or ratio(", suggestion(self.peek().text, _KINDS).strip()
            )
        start = self.peek().start
        first = self.formula()
        unit = self.text[start : self.peek().start].strip()
        names_outcome = self._outcome(first)
        first = (first if names_outcome is None else names_outcome) if kind == "sum" else self.as_condition(first)
        among = self.condition() if self.take("if") else ONE
        by = self._group_columns() if kind == "ratio" else ()
        self.close()
        subject = self.text[: self.peek().start].strip()
        if not (sign := self.take("<=", ">=")):
            self.unexpected(self.peek(), "A limit compares with <= or >=.")
        target, per = self._target(kind)
        counted = self._cells(
            combined("if", among, first, ZERO)
            if kind == "sum"
            else combined("if", combined("and", among, first), ONE, ZERO)
        )
        scope = self._cells(combined("if", among, ONE, ZERO))
        if all(len(set(row)) == 1 for row in (*counted, *scope)):
            self.refuse("no action changes it", f"Name one of the actions ({listed(self.table.actions)}).")
        common: dict[str, Any] = {"table": self.table, "written": self.text, "subject": subject, "counted": counted}
        common |= {"target": target, "floor": sign == ">="}
        if kind in ("sum", "count"):
            counts = kind == "count" or names_outcome or first == 1
            unit = "case" if counts else f"unit of {unit}" if any(columns_of(first)) else "unit"
            if per in _PERIODS and (sign == ">=" or target < 0):
                self.refuse(f"a limit per {per} is a ceiling", "Write <=, and a number that is not negative.")
            return Budget(unit=unit, per_case=per == "case", period=per if per in _PERIODS else None, **common)
        if kind == "share":
            return (sign == "<=" and self._as_share_limit(first, among, target)) or ShareAmong(
                among=scope, unit=unit, **common
            )
        if sign != ">=":
            self.refuse("each group is compared with each other, so a ratio has only a floor", "Write >= 80%, say.")
        if any(len(set(row)) > 1 for row in scope):
            self.refuse(
                'a ratio is not linear with an action after "if"', "Put the action first: ratio(approve if ...)."
            )
        return GroupRatio(among=scope, by=by, **common)

    def comparison(self) -> Formula:
        what = self.peek().word
        if what not in ("action", "class") or self.peek(1).word not in ("==", "!=", "in", "not"):
            if self.peek().kind == "text" and self.peek(1).word not in ("==", "!="):
                return self.as_condition(self.next().content)
            return super().comparison()
        self.next()
        denied = bool(self.take("not", "!="))
        many = bool(self.take("in") and self.take("("))
        self.take("==")
        index = self.table.action_index if what == "action" else self.table.class_index
        positions = set[int]()
        while not positions or (many and self.take(",")):
            positions.add(index.find((self.take("-") or "") + self.next().content, self.place))
        if many:
            self.close()
        test = IsOneOf("action" if what == "action" else "class", frozenset(positions))
        return combined("not", test) if denied else test

    def as_condition(self, formula: Formula) -> Formula:
        if isinstance(formula, Fraction) and self.table.action_index.get(written(formula)) is not None:
            self.refuse("a number stands where a condition is needed", f"For that action, write action == {formula}.")
        if not isinstance(formula, str):
            return super().as_condition(formula)
        if (outcome := self._outcome(formula)) is None:
            actions = self.table.actions
            classes = self.table.classes
            self.refuse(
                f"{quoted(formula)} is not an action ({listed(actions)}) or a class ({listed(classes)})",
                suggestion(formula, (*actions, *classes)).strip() or f"For a column, write {formula} == true.",
            )
        return outcome

    def _outcome(self, name: Formula) -> IsOneOf | None:
        if not isinstance(name, str):
            return None
        action = self.table.action_index.get(name)
        true_class = self.table.class_index.get(name)
        if action is not None and true_class is not None:
            self.refuse(
                f"{quoted(name)} is both an action and a class", f"Write action == '{name}' or class == '{name}'."
            )
        if action is not None:
            return IsOneOf("action", frozenset([action]))
        return None if true_class is None else IsOneOf("class", frozenset([true_class]))

    def _group_columns(self) -> tuple[str, ...]:
        columns: list[str] = []
        while not columns or self.peek().word == ",":
            if not self.take("," if columns else "by") or self.peek().kind not in ("name", "quoted"):
                self.unexpected(self.peek(), "A ratio needs a column of groups: ratio(approve by sex) >= 80%.")
            columns.append(self.next().text)
        return tuple(dict.fromkeys(columns))

    def _target(self, kind: str) -> tuple[Fraction, str | None]:
        start = self.peek().start
        target = self.sum()
        typed = self.text[start : self.peek().start].strip()
        if self.peek().word == ",":
            self.unexpected(self.peek(), "Write the number like 2500.5, with no thousands mark.")
        per = None
        if self.take("per") and not (per := self.take("case", *_PERIODS)):
            self.unexpected(self.peek(), "A budget is per day, week or month, or per case over all cases.")
        self.finish()
        if not isinstance(target, Fraction):
            self.refuse("the bound must be a number", "A name needs a value from --let.")
        if abs(target) > 10**100 or 0 < abs(target) * 10**100 < 1:
            self.refuse("the bound is beyond 1e100, or under 1e-100", "Use another unit.")
        if kind in ("share", "ratio") and per:
            self.refuse(f"a {kind} is not per {per}", f'Leave out "per {per}", or limit a count.')
        if kind in ("share", "ratio") and not 0 <= target <= 1:
            cure = f"Did you mean {typed}%?" if 1 < target <= 100 and "%" not in typed else "Correct it."
            self.refuse(f"a {kind} is between 0 and 1 (0% and 100%)", cure)
        return target, per

    def _as_share_limit(self, first: Formula, among: Formula, target: Fraction) -> ShareLimit | None:
        """A capacity or an error rate, as --at-most states them."""
        if not isinstance(first, IsOneOf) or (first.what, len(first.positions)) != ("action", 1):
            return None
        in_class = isinstance(among, IsOneOf) and (among.what, len(among.positions)) == ("class", 1)
        if not in_class and among != ONE:
            return None
        true_class = min(among.positions) if isinstance(among, IsOneOf) else None
        action = min(first.positions)
        return ShareLimit(table=self.table, action=action, true_class=true_class, bound=target, written=self.text)

    def _cells(self, formula: Formula) -> Cells:
        """The formula for each class and action. Those that it cannot tell apart share one."""
        tests = list(dict.fromkeys(leaf for leaf in leaves_of(formula) if isinstance(leaf, IsOneOf)))
        known: dict[tuple[Formula, ...], Formula] = {}

        def cell(c: int, a: int) -> Formula:
            answers: dict[Formula, Formula] = {
                test: Fraction((a if test.what == "action" else c) in test.positions) for test in tests
            }
            if (key := tuple(answers.values())) not in known:
                known[key] = rewritten(formula, lambda leaf: answers.get(leaf, leaf))
            return known[key]

        try:
            return tuple(tuple(cell(c, a) for a in range(len(row))) for c, row in enumerate(self.table.cells))
        except UndefinedError as error:
            raise InputError(f"{self.place}: in {quoted(self.text)}, {error} for some class and action.") from None
