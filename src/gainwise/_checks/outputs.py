"""Signs that an outside model's columns are not what they were said to be."""

import numpy as np

from gainwise._base.arrays import IntVector
from gainwise._base.errors import listed, quoted
from gainwise._base.refusals import refuse
from gainwise._models.external.outputs import Outputs, sum_tolerance
from gainwise._models.source import Encoded

_FEWEST_CASES = 30
_CLEAR = 3.0  # standard errors


def screen_outputs(outputs: Outputs, encoded: Encoded, truth: IntVector) -> None:
    if len(truth) < _FEWEST_CASES:
        return
    values = np.array(encoded)
    add_up = len(values) == 1 or np.abs(values.sum(axis=0) - 1).max() <= sum_tolerance(len(values))
    if outputs.logits and values.min() >= 0 and values.max() <= 1 and add_up:
        refuse(
            f"The values of {listed(map(quoted, outputs.columns.values()))} look like probabilities, but were given "
            "as logits. If they are probabilities, use --probability.",
            "outputs",
            outputs.columns.values(),
        )
    given = np.exp(outputs.log_given(encoded))
    for c, name in outputs.columns.items():
        members = given[truth == c, c]
        others = given[truth != c, c]
        if min(len(members), len(others)) > 1:
            error = given[:, c].std() * np.sqrt(1 / len(members) + 1 / len(others))
            if others.mean() - members.mean() > _CLEAR * error + 1e-9:
                refuse(
                    f"{quoted(name)} is lower for {quoted(outputs.labels[c])} cases than for the others, so it seems "
                    "to be another class's column. Check which class each column is for.",
                    "outputs",
                    [name],
                )
    if len(truth) >= 10 * _FEWEST_CASES and (given.argmax(axis=1) == truth).all():
        refuse(
            f"The model is right on all {len(truth):,} cases. If it was trained on them, the gain would be false: "
            "use its outputs for cases that it had not seen.",
            "leak",
            outputs.columns.values(),
        )
