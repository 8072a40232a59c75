"""The learners' options, declared once for `fit`, the command line, scikit-learn and the rule file."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, Field, dataclass, field, fields, replace
from functools import wraps
from inspect import Parameter
from typing import Any, TypeAlias, TypeVar, cast, get_args

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.gains import GainTable
from gainwise._core.priors import Prior, read_prior
from gainwise._data.frames import refuse_a_model
from gainwise._data.stated_bins import read_stated_bins
from gainwise._data.table import Tabular
from gainwise._models.binning.special_codes import Special
from gainwise._models.directions import Monotone
from gainwise._models.terms import MAX_LEAVES
from gainwise._models.training import ModelName

Points: TypeAlias = str | tuple[float, float]

_MOST_FOLDS = 100
_MOST_BINS = 32
_LARGEST = 1e6


def _option(default: Any, metavar: str, text: str, *, only: str = "", whole: tuple[int, int] | None = None) -> Any:
    """`only` names the one model that takes it, and `whole` are the least and the most of a whole number."""
    return field(default=default, metadata={"metavar": metavar, "help": text, "only": only, "whole": whole})


@dataclass(eq=False, repr=False)
class ModelOptions:
    """It is not frozen, since a scikit-learn estimator extends it and has to be able to set its parameters."""

    model: ModelName = _option(
        "auto", "NAME", "auto (the default), table, naive, additive, boosted, scorecard or tree."
    )
    _: KW_ONLY
    folds: int = _option(5, "N", "Validation folds (5); 0 skips validation and calibration.")
    seed: int = _option(0, "N", "The same seed gives the same result (0).", whole=(0, 2**31 - 1))
    monotone: Monotone = _option(None, "COL:CLASS", "Such as income:good: more income never makes good less likely.")
    special: Special = _option(None, "COL=CODES", "Such as months=-9,-7: each code gets a bin of its own. Repeatable.")
    max_leaves: int | None = _option(None, "N", "A tree's most leaves (8).", only="tree", whole=(2, MAX_LEAVES))
    max_bins: int | None = _option(
        None, "N", "A scorecard's most bins in a column (6).", only="scorecard", whole=(2, _MOST_BINS)
    )
    max_columns: int | None = _option(None, "N", "A scorecard's most columns.", only="scorecard", whole=(1, 10**6))
    points: Points | None = _option(
        None,
        "POINTS@ODDS",
        "A scorecard's points at these odds on the class that gains more (600@50).",
        only="scorecard",
    )
    pdo: float | None = _option(None, "N", "How many more points double the odds (20).", only="scorecard")
    bins: Tabular = _option(None, "FILE", "Keep these bins: an exported card, edited.", only="scorecard")


def read_options(given: Mapping[str, Any]) -> ModelOptions:
    """The options among `given`, checked, and with plain numbers."""
    values = {option.name: given.get(option.name, option.default) for option in fields(ModelOptions)}
    options = ModelOptions(**{name: x.item() if isinstance(x, np.generic) else x for name, x in values.items()})
    refuse_a_model(options.model)
    if options.model not in get_args(ModelName):
        raise InputError(f"--model: {quoted(options.model)} is not a model. Choose from {listed(get_args(ModelName))}.")
    if not isinstance(options.folds, int) or options.folds not in (0, *range(2, _MOST_FOLDS + 1)):
        raise InputError(f"--folds: {options.folds!r} must be from 2 to {_MOST_FOLDS}, or 0 to skip validation.")
    for option in fields(options):
        value = getattr(options, option.name)
        if value is option.default:
            continue
        flag = "--" + option.name.replace("_", "-")
        if (only := option.metadata["only"]) and options.model != only:
            raise InputError(f"{flag} shapes a {only}. Add --model {only}, or leave it out.")
        if (span := option.metadata["whole"]) and not (isinstance(value, int) and span[0] <= value <= span[1]):
            raise InputError(f"{flag}: {value!r} must be a whole number from {span[0]} to {span[1]:,}.")
    if options.pdo is not None and not 1 <= _number(options.pdo) <= 1_000:
        raise InputError(f"--pdo: {options.pdo!r} must be from 1 to 1,000. It is how many more points double the odds.")
    if options.bins is not None:
        options = replace(options, bins=read_stated_bins(options.bins))
    return options if options.points is None else replace(options, points="{}@{}".format(*anchor_of(options.points)))


def of_one_model(options: ModelOptions) -> dict[str, Any]:
    """Those that were given, of the options that only one model takes."""
    names = (option.name for option in fields(options) if option.metadata["only"])
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def anchor_of(given: Points) -> tuple[float, float]:
    """The points, and the odds that they stand for."""
    parts = given.removesuffix(":1").split("@") if isinstance(given, str) else given
    points, odds = map(_number, parts) if isinstance(parts, list | tuple) and len(parts) == 2 else (math.nan, math.nan)
    if not (abs(points) <= _LARGEST and 1 / _LARGEST <= odds <= _LARGEST):
        raise InputError(
            f"--points: cannot use {given!r}. Write POINTS@ODDS, with odds above 0 and neither over a million: "
            "600@50 gives 600 points at odds of 50 to 1."
        )
    return points, odds


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


F = TypeVar("F", bound=Callable[..., Any])


def takes_model_options(annotation: Callable[[Field[Any]], Any] | None = None) -> Callable[[F], F]:
    """Spell out a function's `**options` in its signature and its docstring, and refuse any that is not one."""

    def decorate(function: F) -> F:
        *named, _ = inspect.signature(function, eval_str=annotation is not None).parameters.values()
        added = [
            Parameter(
                x.name, Parameter.KEYWORD_ONLY, default=x.default, annotation=annotation(x) if annotation else x.type
            )
            for x in fields(ModelOptions)
        ]
        signature = inspect.Signature([*named, *added])

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            signature.bind(*args, **kwargs)
            return function(*args, **kwargs)

        lines = "\n".join(f"        {x.name}: {x.metadata['help']}" for x in fields(ModelOptions))
        checked.__doc__ = re.sub(r"(?m)^ *options: .*", lines, function.__doc__ or "")
        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate


def known_prior(prior: Prior | None, table: GainTable) -> FloatVector | None:
    if isinstance(prior, str) and prior == "estimate":
        raise InputError("--prior estimate infers shares from new cases. Use it with decide, not here.")
    return None if prior is None else read_prior(prior, table.class_index)
