"""Tallies that add up, so that chunks, periods and machines can each count their own cases."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self


class Sums:
    """A dataclass whose fields add one by one."""

    def __add__(self, other: Self) -> Self:
        names = (field.name for field in fields(self))  # type: ignore[arg-type]
        return type(self)(*(added(getattr(self, name), getattr(other, name)) for name in names))


def added(first: Any, second: Any) -> Any:
    """Mappings add by key and tuples by position. A sum that either side lacks is None."""
    if first is None or second is None:
        return None
    if isinstance(first, Mapping) and not isinstance(first, Counter):
        return {**first, **{key: first[key] + value if key in first else value for key, value in second.items()}}
    if isinstance(first, tuple):
        return tuple(mine + theirs for mine, theirs in zip(first, second, strict=True))
    return first + second
