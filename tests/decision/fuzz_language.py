"""Fuzz the parsers of gains, overrides and limits. Any text must give a result or an InputError.

Not part of the suite. Install atheris, then: python tests/decision/fuzz_language.py -max_total_time=600 -timeout=10
"""

import sys
from contextlib import suppress

import atheris
import numpy as np

with atheris.instrument_imports(include=["gainwise"]):
    from gainwise import InputError
    from gainwise._core.expression import compute, leaves_of
    from gainwise._core.gains import parse_table
    from gainwise._core.inputs import Reading
    from gainwise._core.named_values import read_let
    from gainwise._core.statements import parse_limit, parse_override

VALUES = read_let({"k": 2, "r": "0..1"})
TABLE = parse_table({"good": {"a": "r", "b": 0}, "bad": {"a": -3, "b": 0}}, "gain", values=VALUES)
WORDS = (
    *"a b good bad x y k r action class if in is not and or missing true by per case 0 1 2 .5 1e99 1e-99 4%".split(),  # noqa: SIM905
    *"+ - * / ^ ( ) , < <= >= == != 'a' `x` min( max( log( exp( if( sum( share( ratio(".split(),  # noqa: SIM905
)


def text_of(data):
    """Raw text, or words of the language, which reach far deeper."""
    return data[1:].decode(errors="replace") if data[0] & 4 else " ".join(WORDS[x % len(WORDS)] for x in data[1:])


def try_one(data):
    if not data:
        return
    text, form = text_of(data), data[0] % 4
    with suppress(InputError):
        if form == 0:
            formulas = [
                parse_table({"c": {"a": text, "b": 0}, "d": {"a": 0, "b": 1}}, "gain", values=VALUES).cells[0][0]
            ]
        elif form == 1:
            formulas = [parse_override(f"a if {text}" if data[0] & 8 else text, TABLE, always=True).condition]
        else:
            frames = ("{}", "sum({}) <= 2 per case", "share({}) >= 4%", "ratio({} by x) >= 80%")
            limit = parse_limit(frames[data[0] >> 6].format(text), TABLE)
            formulas = [formula for part in (limit.usage, *limit.parts) for _, _, formula in part.formulas]
        for formula in formulas:
            keys = (leaf.key if isinstance(leaf, Reading) else leaf for leaf in leaves_of(formula))
            compute(formula, {key: np.array([0, 1, np.nan]) for key in keys})


atheris.Setup(sys.argv, try_one)
atheris.Fuzz()
