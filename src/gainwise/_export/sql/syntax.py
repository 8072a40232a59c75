"""Expressions that every engine writes alike, kept shallow: old SQLite parsers overflow at about 20 levels."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

FAN_OUT = 16


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def combined(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    """An associative operation over any number of parts, as a wide tree instead of a deep chain."""
    while len(parts) > 1:
        parts = [join(batch) if len(batch) > 1 else batch[0] for batch in batches(parts, 2 * FAN_OUT)]
    return parts[0]


def joined(parts: Sequence[str], operator: str) -> str:
    return combined(parts, lambda batch: f"({operator.join(batch)})")


def case(branches: Sequence[tuple[str, str]], otherwise: str | None = None, *, of: str | None = None) -> str:
    if not branches:
        return otherwise or "NULL"
    words = ["CASE", of, *(f"WHEN {when} THEN {then}" for when, then in branches), otherwise and f"ELSE {otherwise}"]
    return " ".join([*filter(None, words), "END"])


def searched(value: str, edges: Sequence[str], results: Sequence[str]) -> str:
    """`results[i]`, where i counts the ascending edges at or below the value."""
    step = -(-len(results) // FAN_OUT)
    starts = range(0, len(results), step)
    parts = [
        results[at] if step == 1 else searched(value, edges[at : at + step - 1], results[at : at + step])
        for at in starts
    ]
    return case([(f"{value} < {edges[at - 1]}", part) for at, part in zip(starts[1:], parts, strict=False)], parts[-1])
