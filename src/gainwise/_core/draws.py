"""Random numbers that depend on the seed and the row number alone, so chunking cannot change them."""

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatVector, IntVector


def scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's step. Fixed for good: saved rules must keep drawing the same numbers."""
    mixed: NDArray[np.uint64] = values + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def uniform_draws(seed: int, rows: IntVector) -> FloatVector:
    """A number in [0, 1) for each row number."""
    stream = scramble(np.array([seed % 2**64], dtype=np.uint64))
    return (scramble(rows.astype(np.uint64) + stream) >> np.uint64(11)) * 2.0**-53


def lowest_draws(draws: FloatVector, most: int) -> IntVector:
    """The rows with the lowest draws, in no set order. Samples that are kept so can be merged, and stay random."""
    return np.argpartition(draws, most)[:most] if len(draws) > most else np.arange(len(draws))
