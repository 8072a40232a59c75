"""The options that settle an ambiguous file, given once to every command that reads one."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from gainwise._data.options import NO_OPTIONS, ReadOptions


def _flag(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, show_default=False)]


# Keyed by the fields of ReadOptions.
_OPTIONS: dict[str, Any] = {
    "sheet": _flag(str, "NAME", "The workbook sheet that holds the cases."),
    "header_row": _flag(int, "N", "The row with the column names, if it is not found."),
    "no_header": Annotated[bool, typer.Option("--no-header", help="No row holds names: use column_1 and so on.")],
    "separator": _flag(str, "MARK", "comma, semicolon, tab, space or another mark, if it is not found."),
    "encoding": _flag(str, "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
    "decimal": _flag(str, "MARK", "point or comma, where 1,234 could be read either way."),
    "date_order": _flag(str, "ORDER", "dmy, mdy or ymd, where 01/02/2024 could be read either way."),
    "missing": _flag(list[str], "TEXT", "A further spelling of missing, such as unknown or -999. Repeatable."),
    "as_text": _flag(list[str], "COL", "A column of categories that look like numbers. Repeatable."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword `reading: ReadOptions` with a flag for each option."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        command(reading=ReadOptions(**{name: arguments.pop(name) for name in _OPTIONS}), **arguments)

    kept = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(NO_OPTIONS, name), annotation=annotation
        )
        for name, annotation in _OPTIONS.items()
    ]
    with_options.__signature__ = inspect.Signature([*kept, *added])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in (*kept, *added)}
    return with_options
