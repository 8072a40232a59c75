"""The one error that bad input raises, and the pieces its messages share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

from gainwise._base.notes import on_command_line

_MOST_LISTED = 12
_LONGEST_QUOTE = 80
_FLAG = re.compile(r'"[^"]*"|(?<![\w-])--([a-z][a-z-]+)')
_HINT = re.compile(r" In Python: [\w=(), ]+\.")
_READING = ("sheet", "header-row", "no-header", "separator", "encoding", "decimal", "date-order", "missing", "as-text")
_NO_KEYWORD = ("rule", "gains", "losses", "sql", "json", "report", "versus-rule", "host")


class InputError(ValueError):
    """Input that cannot be used. The message gives the place, the cause and the cure.

    Where a check refused, `kind` is the check's name and `columns` are those to blame. If several did, the message has
    a line for each, these are the first one's, and `parts` has an error for each.
    """

    def __init__(
        self, message: str, *, column: str | None = None, kind: str = "input", columns: Iterable[str] = ()
    ) -> None:
        super().__init__(message if on_command_line() else _with_keywords(message))
        self.kind = kind
        self.parts: tuple[InputError, ...] = ()
        self.columns = tuple(columns) or (() if column is None else (column,))
        self.column = self.columns[0] if self.columns else None

    @property
    def lines(self) -> list[str]:
        return [str(part) for part in self.parts or (self,)]


def _with_keywords(message: str) -> str:
    """Messages name options as flags. A caller from Python is told the keywords too."""
    message = _HINT.sub("", message)  # of an error that this one quotes
    flags = dict.fromkeys(flag for flag in _FLAG.findall(message) if flag and flag not in _NO_KEYWORD)
    words = [("read_cases({}=)" if flag in _READING else "{}=").format(flag.replace("-", "_")) for flag in flags]
    return f"{message} In Python: {', '.join(words)}." if words else message


def quoted(value: object) -> str:
    text = str(value)
    return f'"{text[:_LONGEST_QUOTE]}..."' if len(text) > _LONGEST_QUOTE else f'"{text}"'


def listed(names: Iterable[object]) -> str:
    texts = [str(name)[:_LONGEST_QUOTE] for name in names]
    more = len(texts) - _MOST_LISTED
    return ", ".join(texts[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def suggestion(wrong: object, names: Iterable[object]) -> str:
    """' Did you mean "x"?' where one of the names is close, else nothing."""
    by_lower = {str(name).lower(): name for name in names}
    close = get_close_matches(str(wrong).lower()[:_LONGEST_QUOTE], by_lower, n=1)
    return f" Did you mean {quoted(by_lower[close[0]])}?" if close else ""


def joined_errors(errors: Sequence[InputError]) -> InputError:
    """One error with a line for each."""
    columns = dict.fromkeys(name for error in errors if error.kind == errors[0].kind for name in error.columns)
    by_line = {str(part): part for error in errors for part in error.parts or (error,)}
    joined = InputError("\n".join(by_line), kind=errors[0].kind, columns=columns)
    joined.parts = tuple(by_line.values())
    return joined


def refuse_beside(flag: str, reason: str, others: Mapping[str, object]) -> None:
    """Options that would have no effect are refused rather than ignored."""
    if given := [name for name, value in others.items() if value]:
        raise InputError(f"{given[0]} cannot be used with {flag}: {reason}.")
