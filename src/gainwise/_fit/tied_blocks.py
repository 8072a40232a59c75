"""Large blocks of cases to which a model gives the same probabilities.

Each fold's model gives such a block slightly different probabilities. A price set on those would seem
to cut the block in two, while the one model that it is then used with moves the block as a whole.
"""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, IntVector
from gainwise._core.payoffs import side_by_side


@dataclass(frozen=True, eq=False)
class TiedBlocks:
    """Blocks larger than the sampling noise in a count, where one case has little say in its own probability."""

    members: list[IntVector]

    @classmethod
    def of(cls, probabilities: FloatMatrix) -> "TiedBlocks":
        fingerprints = sum(np.sqrt(2 + at) * column for at, column in enumerate(side_by_side(probabilities).T))
        order = np.argsort(fingerprints, kind="stable")
        _, starts, sizes = np.unique(np.take(fingerprints, order), return_index=True, return_counts=True)
        large = sizes >= max(2, np.sqrt(len(order)))
        return cls([order[start : start + size] for start, size in zip(starts[large], sizes[large], strict=True)])

    def as_seen_by(self, probabilities: FloatMatrix, one_model: FloatMatrix, known: BoolVector | None) -> FloatMatrix:
        """`probabilities`, but each block has those of one model, which are `known` for some or all rows."""
        result = probabilities.copy()
        for rows in self.members:
            examples = rows if known is None else rows[known[rows]]
            if len(examples):
                result[rows] = one_model[np.resize(examples, len(rows))]
        return result
