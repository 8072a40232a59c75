"""The Neyman-Pearson problem, which needs no gains: flag as many of one class as a limit on the other allows."""

from collections.abc import Mapping, Sequence
from typing import Any

from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.gains import GainTable, parse_table
from gainwise._core.labels import LabelIndex, as_label
from gainwise._core.limits import AtMost


def detection_gains(sides: Sequence[Sequence[Any]], at_most: AtMost, source: str) -> tuple[GainTable, tuple[int, int]]:
    """Gains of 1 for each case rightly flagged, and that cell. The classes are the side that the limit names."""
    keys = list(at_most) if isinstance(at_most, Mapping) else []
    pairs = [(side, *pair) for key in keys for pair in _splits(key) for side in sides]
    found = next((pair for pair in pairs if LabelIndex(pair[0], "class").get(pair[1]) is not None), None)
    if len(keys) != 1 or not pairs:
        example = f"{sides[0][-1]}:{sides[0][0]}=5%" if sides[0] else "well:ill=5%"
        raise InputError(f"Without gains, solve takes just one limit, on an error rate, such as --at-most {example}.")
    classes, limited, flag = found or pairs[0]
    if len(classes) != 2:
        raise InputError(f"Without gains, solve needs two classes, and {source} has {listed(classes)}. Give gains.")
    index = LabelIndex(classes, "class", source)
    spared = index.find(limited, "--at-most")
    if index.get(flag) == spared:
        raise InputError(
            f"--at-most {limited}:{flag} would limit the right answers for {quoted(limited)}. "
            f"To limit its errors, write {limited}:{classes[1 - spared]}."
        )
    # The action that flags comes last, so that a tie raises no false alarm.
    flag = as_label(flag.strip() if isinstance(flag, str) else flag)
    actions = (f"not {flag}", flag) if index.get(flag) is None else (classes[spared], classes[1 - spared])
    rows = {name: dict(zip(actions, (0, int(c != spared)), strict=True)) for c, name in enumerate(classes)}
    return parse_table(rows, "gain"), (1 - spared, 1)


def _splits(key: object) -> list[tuple[Any, Any]]:
    """Each way to read a limit's name as a class and an action, since labels may hold colons themselves."""
    if isinstance(key, str):
        return [(key[:at], key[at + 1 :]) for at, character in enumerate(key) if character == ":"]
    return [(key[0], key[1])] if isinstance(key, tuple) and len(key) == 2 else []
