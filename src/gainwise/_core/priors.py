"""Class shares: reading them, moving probabilities from one set to another, and inferring them."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.errors import InputError, listed
from gainwise._base.notes import note
from gainwise._base.text import counted, percent
from gainwise._core.labels import LabelIndex
from gainwise._core.rational import share

Prior: TypeAlias = Mapping[Any, Any]

_ROUNDING = Fraction(1, 100)
_MOST_STEPS = 200
_NEGLIGIBLE_RISE = 1e-13  # in log likelihood, a case


def exact_prior(prior: Prior, classes: LabelIndex, option: str = "--prior") -> list[Fraction]:
    """Shares in the classes' order. One class may be left out; it gets the rest."""
    if not isinstance(prior, Mapping):
        raise InputError(f"{option} needs each class's share by name, such as {classes.labels[0]}=2%.")
    positions = classes.find_each_once(prior, option)
    shares = {at: share(value, f"{option} {name}") for at, (name, value) in zip(positions, prior.items(), strict=True)}
    absent = [at for at in range(len(classes.labels)) if at not in shares]
    if len(absent) > 1:
        raise InputError(f"{option} gives no share for {listed(classes.labels[at] for at in absent)}. Add them.")
    if absent:
        shares[absent[0]] = max(Fraction(0), 1 - sum(shares.values(), Fraction(0)))
    total = sum(shares.values(), Fraction(0))
    # A gap as large as a share is more likely a slip in that share than rounding.
    if abs(total - 1) > min([_ROUNDING, *(value / 2 for value in shares.values() if value)]):
        raise InputError(f"{option}: the shares add up to {float(total * 100):.10g}%. Make them add up to 100%.")
    if abs(total - 1) > 1e-9:
        note(f"{option}: the shares add up to {float(total * 100):.10g}%, and were rescaled to 100%.")
    return [shares[at] / total for at in range(len(classes.labels))]


def read_prior(prior: Prior, classes: LabelIndex, option: str = "--prior") -> FloatVector:
    shares = exact_prior(prior, classes, option)
    if never := [name for name, value in zip(classes.labels, shares, strict=True) if value == 0]:
        raise InputError(
            f"{option} gives {listed(never)} a share of 0, which no evidence could change. Use a small share."
        )
    return np.array(shares, dtype=np.float64)


def shifted(probabilities: FloatMatrix, trained: FloatVector, real: FloatVector) -> FloatMatrix:
    """Bayes' theorem again: divide out the prior that the model learned, and multiply by the real one."""
    moved = probabilities * (real / trained)
    moved /= moved.sum(axis=1, keepdims=True)
    return moved


def estimate_prior(probabilities: FloatMatrix, trained: FloatVector) -> tuple[FloatVector, FloatVector]:
    """The class shares under which unlabelled cases are most likely, and their standard errors.

    This is the likelihood of Saerens, Latinne and Decaestecker (2002). Their EM steps crawl where the model is weak,
    so Newton's method finds the peak. One imagined case, split as in training, keeps every share above zero.
    """
    likelihoods = probabilities / trained
    shares = trained
    total = len(probabilities) + 1

    def height(point: FloatVector) -> float:
        # The last term puts the peak where the shares sum to one.
        return float(np.log(likelihoods @ point).sum() + trained @ np.log(point) - total * point.sum())

    for _ in range(_MOST_STEPS):
        # Each case's posterior. Steps are relative to the shares, which keeps the system well scaled.
        posterior = likelihoods * shares / (likelihoods @ shares)[:, None]
        slope = posterior.sum(axis=0) + trained - total * shares
        information = posterior.T @ posterior + np.diag(trained)
        step = np.linalg.solve(information, slope)
        if slope @ step < _NEGLIGIBLE_RISE * total:
            break
        step = step / max(1.0, -step.min() / 0.99)
        before = height(shares)
        while height(shares * (1 + step)) < before and np.abs(step).max() > 1e-12:
            step /= 2
        shares = shares * (1 + step)
    shares = shares * (1 + step.clip(-0.5, 0.5))
    covariance = np.linalg.inv(information) * np.outer(shares, shares)
    variances = covariance.diagonal() - covariance.sum(axis=0) ** 2 / covariance.sum()
    return shares / shares.sum(), np.sqrt(variances.clip(0))


def read_trained_prior(prior: object, trained_prior: Prior | None, classes: LabelIndex) -> FloatVector | None:
    """The class shares that an outside model learned. Moving its probabilities takes both those and a `prior`."""
    if prior is not None and trained_prior is None:
        raise InputError("--prior needs --trained-prior here: the class shares that the model was trained on.")
    if prior is None and trained_prior is not None:
        raise InputError("--trained-prior needs --prior: the class shares of these cases, or 'estimate'.")
    return None if trained_prior is None else read_prior(trained_prior, classes, "--trained-prior")


def estimated_prior(probabilities: FloatMatrix, trained: FloatVector, classes: tuple[object, ...]) -> FloatVector:
    shares, errors = estimate_prior(probabilities, trained)
    ranges = zip(classes, (shares - 1.96 * errors).clip(0), (shares + 1.96 * errors).clip(max=1), strict=True)
    changes = zip(classes, shares, trained, strict=True)
    note(
        f"Class shares estimated from {counted(len(probabilities), 'case')}: "
        f"{', '.join(f'{name} {percent(new)} (trained {percent(old)})' for name, new, old in changes)}. "
        f"95% intervals: {', '.join(f'{name} {percent(low)} to {percent(high)}' for name, low, high in ranges)}. "
        "This assumes calibrated probabilities, and that each class still looks as it did in training: "
        "only the shares have changed. With a weak model, a small departure from that moves the estimate far."
    )
    return shares
