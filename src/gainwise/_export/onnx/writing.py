"""Writing the ONNX file. This module loads without the `onnx` extra."""

import os
from importlib.util import find_spec

from gainwise._base.errors import InputError
from gainwise._base.refusals import accepting
from gainwise._core.priors import Prior
from gainwise._data.atomic import replacing
from gainwise._export.sql.select import stated_prior
from gainwise._rule.data import RuleData


def write_onnx(
    rule: RuleData, fingerprint: str, path: str | os.PathLike[str], *, prior: Prior | None, draw: str | None
) -> None:
    if find_spec("onnx") is None:
        raise InputError('Writing ONNX needs the onnx extra. In a clone, install it with: pip install ".[onnx]"')
    from gainwise._export.onnx.decision import Translation

    if rule.plan is not None:
        raise InputError("ONNX cannot run a plan of tests. Use decide, serve or gainwise.spark, which give next_test.")
    rule.require_no_batch("ONNX")
    if rule.policy.randomised and draw is None:
        raise InputError("This rule is randomised. Give --draw NAME: an input of uniform random numbers from 0 to 1.")
    with accepting(rule.safeguards.accept):
        model = Translation(rule.with_prior(stated_prior(prior)), draw if rule.policy.randomised else None).model(
            fingerprint
        )
    with replacing(path) as file:
        file.write(model.SerializeToString())
