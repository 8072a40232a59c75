"""How many cases fit in the memory that `fit` may use. The costs are estimates, checked against measured peaks."""

import re
from dataclasses import dataclass

from gainwise._base.errors import InputError, quoted

DEFAULT_MEMORY = "4GB"
_SIZE = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([mgt])(i?)b?\s*", re.IGNORECASE)
_LEAST = 10**9

# In bytes.
_PROGRAM = 450 * 10**6  # the libraries, and a few chunks being read
_READ_CELL = 20  # a value in a table
_FITTED_CELL, _FITTED_CLASS, _FITTED_CASE = 100, 120, 200  # while every fold's models learn at once
_SEARCHED_CELL = 180  # the same for a scorecard or a tree
_SAMPLED_CELL = 30  # while the sample only places bins and starts the additive model
_BINNED_CELL, _BINNED_CLASS, _BINNED_CASE = 7, 30, 40  # a byte, and what LightGBM makes of it while it loads
_FEWEST_CASES = 20_000


@dataclass(frozen=True)
class Memory:
    size: int  # in bytes
    text: str

    @classmethod
    def of(cls, given: str) -> "Memory":
        found = _SIZE.fullmatch(given) if isinstance(given, str) else None
        if found is None:
            raise InputError(f"--memory: {quoted(str(given))} is not a size. Write it with its unit, like 8GB.")
        size = int(float(found[1]) * (1024 if found[3] else 1000) ** (2 + "mgt".index(found[2].lower())))
        if size < _LEAST:
            raise InputError(
                f"--memory: {quoted(given)} leaves no room for cases beside the program. Give 1GB or more."
            )
        return cls(size, given.strip())


@dataclass(frozen=True)
class Room:
    """The memory, for a table of some shape."""

    memory: Memory
    columns: int  # that the table has
    features: int
    others: int  # amounts, weights and the like, which stay numbers
    classes: int
    readable: bool = False

    @property
    def cure(self) -> str:
        return f" Raise --memory from {self.memory.text} to use more."

    @property
    def as_read(self) -> int:
        """How many cases can be fitted on as they were read."""
        cell = _SEARCHED_CELL if self.readable else _FITTED_CELL
        per_case = _READ_CELL * self.columns + cell * self.features + _FITTED_CLASS * self.classes + _FITTED_CASE
        return max(_FEWEST_CASES, (self.memory.size - _PROGRAM) // per_case)

    def as_bins(self, sampled: int) -> int:
        """How many can be held as bins and grown into trees, beside a sample."""
        left = self.memory.size - _PROGRAM - sampled * (_READ_CELL * self.columns + _SAMPLED_CELL * self.features)
        per_case = _BINNED_CELL * self.features + _BINNED_CLASS * self.classes + 8 * self.others + _BINNED_CASE
        return max(sampled, left // per_case)
