"""Remembering the steps of a fit that do not depend on the gains, so that fitting again with others is quick."""

import hashlib
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar, cast

import numpy as np

from gainwise._base.notes import note, overhearing
from gainwise._base.refusals import accepted, pending_refusals

P = ParamSpec("P")
R = TypeVar("R")

_KEPT = 16  # results of each step, which is enough for every fold of two fits
_LONG = 16
_caches: ContextVar[tuple["Cache", ...]] = ContextVar("caches", default=())


class Cache:
    """Inside `with cache:`, `fit` and `revise` reuse the models that they have trained there before.

    Probabilities do not depend on the gains or limits, so trying others then takes a fraction of the first fit's time.
    A step is reused only if all that it reads is the same, so the rule is the one that you would get without a cache.
    It is held in memory.
    """

    def __init__(self) -> None:
        self._entries: dict[object, dict[bytes, _Remembered]] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        _caches.set((*_caches.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _caches.set(_caches.get()[:-1])

    def _result(self, step: object, arguments: object, work: Callable[[], R]) -> R:
        with self._lock:
            entries = self._entries.setdefault(step, {})
            # These are held until the digest is done, so no other object can take one's id.
            held = [entry for some in self._entries.values() for entry in some.values()]
        digest = hashlib.sha256()
        if not _add(arguments, digest, ChainMap(*(entry.names for entry in held if entry.names))):
            return work()
        if (entry := entries.get(key := digest.digest())) is None:
            refusals = len(pending_refusals())
            with overhearing() as notes:
                result = work()
            names = {id(part): key + repr(at).encode() for at, part in enumerate(_long_tuples(result))}
            entry = _Remembered(result, notes, names)
            keep = len(pending_refusals()) == refusals
        else:
            keep = True
        with self._lock:
            entries.pop(key, None)
            entries |= {key: entry} if keep else {}
            if len(entries) > _KEPT:
                del entries[next(iter(entries))]
        for text in entry.notes:
            note(text)
        return cast(R, entry.result)


class _Remembered(NamedTuple):
    result: object
    notes: list[str]
    names: dict[int, bytes]  # by id, for the long tuples in the result, such as trees, which are slow to digest


def reusable(step: Callable[P, R]) -> Callable[P, R]:
    """For a function whose result and notes follow from its arguments, and whose result nobody changes."""

    @wraps(step)
    def reusing(*args: P.args, **kwargs: P.kwargs) -> R:
        if not (caches := _caches.get()):
            return step(*args, **kwargs)
        return caches[-1]._result(step, (args, kwargs, accepted()), lambda: step(*args, **kwargs))

    return reusing


def _long_tuples(value: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(value, tuple) and len(value) >= _LONG:
        yield value
    elif isinstance(value, tuple) or is_dataclass(value):
        for part in value if isinstance(value, tuple) else _fields(value):
            yield from _long_tuples(part)


def _fields(value: Any) -> list[Any]:
    return [getattr(value, field.name) for field in fields(value)]


def _add(value: Any, digest: Any, names: Mapping[int, bytes]) -> bool:
    """False if the value holds something whose content cannot be seen, such as an open file."""
    digest.update(type(value).__name__.encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest.update(repr((value.dtype, value.shape, value.flags.f_contiguous)).encode())
        digest.update(value.ravel("A"))
    elif isinstance(value, str | bytes | int | float | slice | np.generic | None):
        digest.update(repr(value).encode())
    elif isinstance(value, tuple) and len(value) >= _LONG and id(value) in names:
        digest.update(names[id(value)])
    else:
        parts = _fields(value) if is_dataclass(value) else [*value.items()] if isinstance(value, Mapping) else value
        if not isinstance(parts, list | tuple):
            return False
        digest.update(repr(len(parts)).encode())
        return all(_add(part, digest, names) for part in parts)
    return True
