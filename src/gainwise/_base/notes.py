"""Notes, warnings and progress, carried from where they arise to whoever is listening.

A result keeps the notes made while it was computed. The command line prints them as they come;
in Python a warning is also raised as a `GainwiseWarning`. Neither is for a mistake: that is mended, or refused.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

WARNING = "Warning: "
T = TypeVar("T")


class GainwiseWarning(UserWarning):
    """The result is right, and shows something that needs attention. `kind` and `columns` say what."""

    kind = "input"
    columns: tuple[str, ...] = ()


class WarningNote(str):
    """A warning as it stands among a result's notes: a sentence with cause and cure, its kind and its columns."""

    kind: str
    columns: tuple[str, ...]

    @classmethod
    def of(cls, text: str, kind: str = GainwiseWarning.kind, columns: Iterable[str] = ()) -> "WarningNote":
        warning = cls(WARNING + text)
        warning.kind = kind
        warning.columns = tuple(columns)
        return warning

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": list(self.columns), "text": self.removeprefix(WARNING)}


def warnings_among(notes: Iterable[str]) -> list[WarningNote]:
    return [text for text in notes if isinstance(text, WarningNote)]


def notes_dict(notes: Sequence[str]) -> dict[str, Any]:
    """The keys that every result's JSON ends with."""
    return {"notes": [*map(str, notes)], "warnings": [warning.to_dict() for warning in warnings_among(notes)]}


class Listener(Protocol):
    def note(self, text: str) -> None: ...
    def progress(self, step: str, done: int, total: int | None) -> None: ...


_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_muted: ContextVar[bool] = ContextVar("muted", default=False)


def note(text: str) -> None:
    if _muted.get():
        return
    for notes in _collectors.get():
        if text not in notes:
            notes.append(text)
    if listener := _listener.get():
        listener.note(text)


def warn(text: str, kind: str = GainwiseWarning.kind, columns: Iterable[str] = ()) -> None:
    note(noted := WarningNote.of(text, kind, columns))
    if _listener.get() is None and not _muted.get():
        warning = GainwiseWarning(text)
        warning.kind = kind
        warning.columns = noted.columns
        warnings.warn(warning, stacklevel=_callers_level())


def on_command_line() -> bool:
    return _listener.get() is not None


def progress(step: str, done: int = 0, total: int | None = None) -> None:
    if listener := _listener.get():
        listener.progress(step, done, total)


@contextmanager
def collecting(earlier: Iterable[str] = ()) -> Iterator[list[str]]:
    """Gather the notes made inside the block, each once."""
    notes = list(earlier)
    with setting(_collectors, (*_collectors.get(), notes)):
        yield notes


@contextmanager
def overhearing() -> Iterator[list[str]]:
    """Gather the block's notes even where they are muted, and keep them from any other collector or listener."""
    notes: list[str] = []
    listener = _listener.get()
    with (
        setting(_collectors, (notes,)),
        setting(_muted, False),
        setting(_listener, listener and _OnlyProgress(listener)),
    ):
        yield notes


class _OnlyProgress:
    def __init__(self, listener: Listener) -> None:
        self.progress = listener.progress

    def note(self, text: str) -> None:
        """The caller passes the notes on."""


@contextmanager
def warning_of_notes() -> Iterator[None]:
    """For a function whose result has no `notes`. Unless a caller gathers them, each becomes a warning."""
    unheard = not (_collectors.get() or on_command_line())
    with collecting() as notes:
        yield
    for text in notes if unheard else ():
        if not isinstance(text, WarningNote):
            warn(text, "reading")


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    with setting(_listener, listener):
        yield


@contextmanager
def muted() -> Iterator[None]:
    """Drop notes about inner work, such as one fold, that would mislead about the whole."""
    with setting(_muted, True):
        yield


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _callers_level() -> int:
    """The stack level of the first frame outside this package, so a warning points at the user's line."""
    frame = sys._getframe(1)
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("gainwise."):
        frame = frame.f_back
        level = level + 1
    return level
