"""Checks that refuse a likely mistake, and `--accept`, with which the user overrules one."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias, get_args

from gainwise._base.errors import InputError, joined_errors, quoted, suggestion
from gainwise._base.notes import WarningNote, note, setting
from gainwise._base.text import name_key

Check: TypeAlias = Literal[
    "category",
    "class",
    "currency",
    "direction",
    "edited",
    "gains",
    "group",
    "id",
    "leak",
    "let",
    "limits",
    "log",
    "missing",
    "monotone",
    "outputs",
    "overlap",
    "override",
    "oversampled",
    "prior",
    "propensity",
    "range",
    "spelling",
    "taken",
    "token",
    "unencrypted",
    "unknown_outcomes",
    "untested",
    "untried",
    "weights",
]
# Each is a check's kind, or "kind:column".
Accept: TypeAlias = str | Sequence[str] | None

_accepted: ContextVar[tuple[str, ...]] = ContextVar("accepted", default=())
_pending: ContextVar[list[InputError] | None] = ContextVar("pending", default=None)


@contextmanager
def accepting(accept: Accept) -> Iterator[None]:
    """Inside the block, these checks are overruled as well as those that were already."""
    given = [accept] if isinstance(accept, str) else accept or ()
    if not isinstance(given, list | tuple) or not all(isinstance(entry, str) for entry in given):
        raise InputError('accept takes text or a list of texts, such as ["leak:troponin"].')
    kinds = get_args(Check)
    for kind in (entry.partition(":")[0] for entry in given):
        if kind not in kinds:
            cure = suggestion(kind, kinds) or " Copy it from the message that refused."
            raise InputError(f"--accept: {quoted(kind)} is not a check.{cure}")
    with setting(_accepted, tuple(dict.fromkeys((*_accepted.get(), *given)))):
        yield


def accepted() -> tuple[str, ...]:
    return _accepted.get()


def pending_refusals() -> Sequence[InputError]:
    return _pending.get() or ()


def is_accepted(kind: Check, column: str | None = None) -> bool:
    entries = (entry.partition(":") for entry in _accepted.get())
    return any(check == kind and (not name or name_key(name) == name_key(column or "")) for check, _, name in entries)


def overruling(kind: Check, columns: Sequence[str] = ()) -> str:
    """The flags that overrule a check, as they can be pasted into a shell."""
    entries = [f"{kind}:{column}" for column in columns] or [kind]
    return " ".join(f"--accept {shlex.quote(entry)}" for entry in entries)


def refuse(text: str, kind: Check, columns: Iterable[str] = ()) -> None:
    """Stop for a likely mistake. `text` gives the cause and the cure.

    This returns if the user has accepted the mistake, which the result then records. It also returns inside
    `refusing_together`, so the caller must be able to go on.
    """
    named = tuple(columns)
    if is_accepted(kind) or (named and all(is_accepted(kind, column) for column in named)):
        note(WarningNote.of(f"Accepted with {overruling(kind, named)}. {text}", kind, named))
        return
    error = InputError(f"{text} To go on as it is, add {overruling(kind, named)}.", kind=kind, columns=named)
    if (pending := _pending.get()) is None:
        raise error
    pending.append(error)


@contextmanager
def refusing_together() -> Iterator[None]:
    """Hold back the block's refusals until it ends, so that one run reports them all, a line each."""
    if _pending.get() is not None:
        yield
        return
    with setting(_pending, pending := list[InputError]()):
        yield
    if pending:
        raise joined_errors(pending)
