"""The main reasons for every case's action, in the user's words."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from numbers import Integral
from typing import cast

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, IntMatrix, IntVector, amounts_at, blocks
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.welcome import welcome_of
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._explain.reason_codes import AT_RANDOM, ReasonCodes, Wording, read_reason_codes
from gainwise._explain.shortfalls import Shortfalls
from gainwise._models.model import Model
from gainwise._policies.attribution import OVERRIDING, policy_names
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData
from gainwise._rule.samples import simulated

MOST_REASONS = 20
_LEAST_ATTRIBUTION = 1e-9  # anything less is rounding
_LEAST_SHARE = 0.02  # of the strongest column's pull on an effect
_BLOCK_VALUES = 250_000  # cases times names


def check_count(count: int | None, codes: object) -> None:
    if count is None and codes is not None:
        raise InputError("--reason-codes words the reasons, and none were asked for. Add --reasons 4.")
    if count is not None and (
        not isinstance(count, Integral) or isinstance(count, bool) or not 0 < count <= MOST_REASONS
    ):
        raise InputError(f"--reasons: {count!r} must be a whole number from 1 to {MOST_REASONS}, such as 4.")


class Reasons:
    """`further` are a batch's own limits, and `columns` those of the cases."""

    def __init__(
        self,
        rule: RuleData,
        codes: ReasonCodes | None = None,
        *,
        further: Limits = NO_LIMITS,
        columns: Sequence[str] = (),
        reading: ReadOptions = NO_OPTIONS,
    ) -> None:
        self._rule = rule
        self._without = Counter[int]()
        self._welcome = welcome_of(rule.table, rule.typical)
        part = rule.source.model_part
        self._model: Model | None = part[0] if part else None
        self._part = part[1] if part else slice(0)
        named = [*(column.name for column in rule.source.inputs), *rule.typical]
        self._names = list(
            dict.fromkeys([*named, *policy_names(rule.policy.limits), *policy_names(further), AT_RANDOM])
        )
        bins = {column.name: column for column in self._model.columns} if self._model else {}
        self._binned = [*map(self._names.index, bins)]
        unread = [*columns, *rule.columns]
        given = [] if codes is None else read_reason_codes(codes, self._names, unread, bins, rule.table, reading)
        texts: dict[str, int] = {}
        actions = len(rule.table.actions)
        self._wordings = [Wording.of(name, bins.get(name), given, actions, texts) for name in self._names]
        self._texts = pl.Series([*texts, None], dtype=pl.Enum([*texts]))
        used = [set(np.unique(wording.texts).tolist()) for wording in self._wordings] if given else []
        self._alike = [
            (first, later) for first, later in combinations(range(len(used)), 2) if used[first] & used[later]
        ]

    def of(self, choice: Choice, count: int) -> pl.DataFrame:
        """`reason_1` and so on, the strongest first; null where a case has no more."""
        found = np.empty((count, len(choice.actions)), dtype=np.uint32)
        for rows in blocks(len(choice.actions), max(256, _BLOCK_VALUES // len(self._names))):
            attributions, rivals, principal = self._attributions(choice, rows)
            pairs = choice.actions[rows].astype(np.intp) * len(self._rule.table.actions) + rivals
            codes = dict(zip(self._binned, (codes[rows] for codes in choice.encoded[self._part]), strict=True))
            words = np.array([wording.for_cases(codes.get(at), pairs) for at, wording in enumerate(self._wordings)])
            found[:, rows] = self._strongest(attributions, words, principal, count)
        decided = np.ones(len(choice.actions), dtype=bool) if choice.undecided is None else ~choice.undecided.rows
        found[:, ~decided] = len(self._texts) - 1
        without = choice.actions[decided & (found[0] == len(self._texts) - 1)]
        self._without.update(dict(enumerate(np.bincount(without).tolist())))
        return pl.DataFrame({f"reason_{n}": self._texts.gather(codes) for n, codes in enumerate(found, start=1)})

    def tell(self) -> None:
        if without := +self._without:
            actions = self._rule.table.actions
            cases = listed(f"{count:,} with {quoted(actions[action])}" for action, count in sorted(without.items()))
            note(f"Some cases have no reason, since no column moved them toward their action: {cases}.")

    def _attributions(self, choice: Choice, rows: slice) -> tuple[FloatMatrix, IntVector, IntVector]:
        """`[name, case]`; the action that each case's own is set against; and a name that it must be told."""
        amounts = amounts_at(choice.amounts, rows)
        cases = WeightedCases(table=choice.table, amounts=amounts, probabilities=choice.distributions(rows))
        draws = None if choice.draws is None else choice.draws[rows]
        grounds = (choice.policy or self._rule.policy).grounds(choice.actions[rows], cases, draws, self._rule.typical)
        attributions = np.zeros((len(self._names), len(cases)))
        for name, attribution in grounds.attributions:
            attributions[self._names.index(name)] += attribution
        if choice.exploration:
            attributions[-1] = OVERRIDING * (choice.actions != choice.exploration.usual)[rows]
        if (weights := grounds.class_weights) is None:
            return attributions, grounds.rivals, attributions.argmax(axis=0)
        encoded = [codes[rows] for codes in choice.encoded]
        evidence = np.array([np.einsum("kc,kc->c", x, weights) for x in self._rule.source.contributions(encoded)[1]])
        codes = encoded[self._part]
        for at, place in enumerate(self._binned):
            evidence[place] *= self._shortfalls.could_differ(at, codes[at], weights)
        # Regulation B's commentary ranks by the gap from the average, so the column with the widest is never left out.
        principal = evidence.argmax(axis=0)
        if self._binned and self._welcome and len(some := np.flatnonzero(choice.actions[rows] != self._welcome.wanted)):
            lost = self._shortfalls.of([x[some] for x in codes], weights[:, some], self._welcome.true_class)
            for place, shortfall in zip(self._binned, lost, strict=True):
                evidence[place, some] = shortfall
        if choice.table.changes_outcome:
            # Every column moves the shared risk a little, and through it the effect.
            evidence *= evidence > _LEAST_SHARE * np.abs(evidence).max(axis=0)
        attributions[: len(evidence)] += evidence * (attributions[-1] == 0)
        return attributions, grounds.rivals, principal

    @cached_property
    def _shortfalls(self) -> Shortfalls:
        profile, model = self._rule.profile, cast(Model, self._model)
        is_profiled = profile is not None and all(bins.name in profile.columns for bins in model.columns)
        needed = is_profiled and model.additive_form() is None
        usual = model.encode(simulated(profile, model.inputs, model)) if needed else None
        return Shortfalls(model, usual, dict(self._rule.recipe.special))

    def _strongest(self, attributions: FloatMatrix, words: IntMatrix, principal: IntVector, count: int) -> IntMatrix:
        """`[rank, case]`: positions among the texts, the last of which is for no reason."""
        cases = np.arange(words.shape[1])
        # Names that share a wording are one reason, kept under the first of them.
        for first, later in self._alike:
            same = words[first] == words[later]
            attributions[first] += attributions[later] * same
            attributions[later] *= ~same
            principal[same & (principal == later)] = first
        # With a name's position in the low bits, a plain maximum does the work of the much slower argmax.
        mask = 2 ** len(attributions).bit_length() - 1
        keys = attributions.view(np.int64) & ~mask | (mask - np.arange(len(attributions)))[:, None]
        found = np.full((count, len(cases)), len(self._texts) - 1)
        least = np.float64(_LEAST_ATTRIBUTION).view(np.int64)
        for rank, ranked in enumerate(found[: len(attributions)], start=1):
            top = keys.max(axis=0)
            if 1 < rank == count:
                untold = keys.take(principal * len(cases) + cases)
                top = np.where(untold > least, untold, top)
            names = mask - (top & mask)
            np.copyto(ranked, words.take(names * len(cases) + cases), where=top > least)
            keys.put(names * len(cases) + cases, np.iinfo(np.int64).min | mask)
        return found
