"""Assumed rates, prior and gains, and the probabilities that follow from them."""

import math
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict, astuple

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._base.errors import InputError
from gainwise._core.gains import GainTable, check_gains, parse_table
from gainwise._core.kernel import best_actions

ACTIONS = ("allow", "review", "ban")  # mildest first, so that a tie is never a ban
_LARGEST_FILE_BYTES = 2**20

Share: TypeAlias = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Positive: TypeAlias = Annotated[float, msgspec.Meta(ge=1e-6, le=1e6)]
T = TypeVar("T")


class _Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Rates(_Section, frozen=True):
    logged_in: Share
    wrong_password: Share
    unknown_name: Share
    refused_key: Share
    no_login: Share

    def __post_init__(self) -> None:
        if abs((total := sum(astuple(self))) - 1) > 0.005:
            raise ValueError(f"The shares add up to {total:g}, not 1")


class _Worth(_Section, frozen=True):
    allow: float
    review: float
    ban: float


class _ByClass(_Section, Generic[T], frozen=True):
    user: T
    attacker: T


class _Plausible(_Section, frozen=True):
    prior: tuple[Share, Share]
    steadiness: tuple[Positive, Positive]
    user_failures: tuple[Positive, Positive]
    wrong_ban: tuple[Positive, Positive]


class _File(_Section, frozen=True):
    prior: Share
    steadiness: Positive
    rates: _ByClass[Rates]
    gains: _ByClass[_Worth]
    plausible: _Plausible


@dataclass(frozen=True, eq=False)
class AttemptModel:
    """One set of assumptions. An address's attempts are Dirichlet-multinomial given its class."""

    prior: float
    weights: FloatMatrix  # class by ending: the rates times the steadiness
    table: GainTable

    def probabilities(self, endings: IntMatrix) -> FloatMatrix:
        """P(user) and P(attacker), from how many of each address's attempts ended in each of the ways in `Rates`."""
        user, attacker = (
            sum(_log_rising(weight, counts) for weight, counts in zip(weights, endings.T, strict=True))
            - _log_rising(weights.sum(), endings.sum(axis=1))
            for weights in self.weights
        )
        log_odds = math.log(self.prior / (1 - self.prior)) + attacker - user
        return np.exp(-np.logaddexp(0, np.column_stack([log_odds, -log_odds])))

    def actions(self, endings: IntMatrix) -> IntVector:
        return best_actions(self.probabilities(endings), self.table, {})


class Assumptions:
    def __init__(self, path: str | None = None) -> None:
        self.source = path or "the built-in assumptions"
        try:
            self._file = msgspec.convert(_overlaid(tomllib.loads(built_in()), _read(path) if path else {}), _File)
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: {error}. Start from: gainwise ban --show-assumptions") from None
        self.stated = self._scenario(self._file.prior, self._file.steadiness, 1, 1)
        check_gains(self.stated.table)

    def plausible(self) -> Iterator[AttemptModel]:
        """The stated values, then every combination of the plausible ranges' ends."""
        yield self.stated
        for ends in product(*astuple(self._file.plausible)):
            yield self._scenario(*ends)

    def to_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._file))
        return plain

    def _scenario(self, prior: float, steadiness: float, user_failures: float, wrong_ban: float) -> AttemptModel:
        rates = np.array([astuple(self._file.rates.user), astuple(self._file.rates.attacker)])
        rates[0, 1:-1] *= user_failures
        gains = {name: asdict(worth) for name, worth in asdict(self._file.gains).items()}
        gains["user"]["ban"] *= wrong_ban
        weights = steadiness * rates / rates.sum(axis=1, keepdims=True)
        return AttemptModel(prior, weights, parse_table(gains, "gain", self.source))


def built_in() -> str:
    return files(__package__).joinpath("assumptions.toml").read_text(encoding="utf-8")


def _read(path: str) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE_BYTES + 1)
        if len(content) > _LARGEST_FILE_BYTES:
            raise InputError(f"{path} is too large to be a file of assumptions. Name a TOML file.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Name a TOML file of assumptions.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML ({error}). Start from: gainwise ban --show-assumptions") from None


def _overlaid(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {name: _overlaid(base.get(name), value) for name, value in changes.items()}


def _log_rising(start: float, counts: IntVector) -> FloatVector:
    """The log of start * (start + 1) * ... over each count's number of factors."""
    different, position = np.unique(counts, return_inverse=True)
    return np.array([math.lgamma(start + count) - math.lgamma(start) for count in different.tolist()])[position]
