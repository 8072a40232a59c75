"""The main reasons for every case's action, in the user's words."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, IntMatrix, IntVector, amounts_at, blocks
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import NO_LIMITS, Limits
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._explain.reason_codes import ReasonCodes, read_reason_codes
from gainwise._policies.attribution import policy_names
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData

MOST_REASONS = 20
_LEAST_ATTRIBUTION = 1e-9  # anything less is rounding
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
        amounts = rule.policy.table.columns + tuple(
            x.name for limit in rule.policy.limits.constraints for x in limit.inputs
        )
        profiles = rule.profile.columns if rule.profile else {}
        self._typical = {name: profiles[name].median for name in amounts if name in profiles and profiles[name].medians}
        named = [*(column.name for column in rule.source.inputs), *self._typical]
        self._names = list(dict.fromkeys([*named, *policy_names(rule.policy.limits), *policy_names(further)]))
        actions = len(rule.table.actions)
        # By name, action and best other action.
        words = np.array(self._names, dtype=object)[:, None, None].repeat(actions, 1).repeat(actions, 2)
        unread = [*columns, *rule.columns]
        given = [] if codes is None else read_reason_codes(codes, self._names, unread, rule.table, reading)
        for code in sorted(given, key=lambda code: (code.action is not None, code.instead_of is not None)):
            scope = (slice(None) if position is None else position for position in (code.action, code.instead_of))
            words[(self._names.index(code.name), *scope)] = code.text
        texts, positions = np.unique(words, return_inverse=True)
        self._texts = pl.Series([*texts, None], dtype=pl.Enum(texts.tolist()))
        self._words = positions.reshape(len(words), -1)
        # Names that share a wording are one reason, kept under the first of them.
        self._firsts = np.array([(self._words == word).argmax(axis=0) for word in self._words])

    def of(self, choice: Choice, count: int) -> pl.DataFrame:
        """`reason_1` and so on, the strongest first; null where a case has no more."""
        found = np.empty((count, len(choice.actions)), dtype=np.uint32)
        for rows in blocks(len(choice.actions), max(256, _BLOCK_VALUES // len(self._names))):
            attributions, rivals = self._attributions(choice, rows)
            pairs = choice.actions[rows].astype(np.intp) * len(self._rule.table.actions) + rivals
            found[:, rows] = self._strongest(attributions, pairs, count)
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

    def _attributions(self, choice: Choice, rows: slice) -> tuple[FloatMatrix, IntVector]:
        """`[name, case]`, and each case's best other action."""
        amounts = amounts_at(choice.amounts, rows)
        cases = WeightedCases(table=choice.table, amounts=amounts, probabilities=choice.distributions(rows))
        draws = None if choice.draws is None else choice.draws[rows]
        grounds = (choice.policy or self._rule.policy).grounds(choice.actions[rows], cases, draws, self._typical)
        attributions = np.zeros((len(self._names), len(cases)))
        for name, attribution in grounds.attributions:
            attributions[self._names.index(name)] += attribution
        if grounds.class_weights is not None:
            _, evidence = self._rule.source.contributions([codes[rows] for codes in choice.encoded])
            for attribution, contribution in zip(attributions, evidence, strict=False):
                attribution += np.einsum("kc,kc->c", contribution, grounds.class_weights)
        return attributions, grounds.rivals

    def _strongest(self, attributions: FloatMatrix, pairs: IntVector, count: int) -> IntMatrix:
        """`[rank, case]`: positions among the texts, the last of which is for no reason."""
        cases = np.arange(len(pairs))
        for name in np.flatnonzero((self._firsts != np.arange(len(attributions))[:, None]).any(axis=1)):
            attribution = attributions[name].copy()
            attributions[name] = 0
            attributions[self._firsts[name, pairs], cases] += attribution
        # With a name's position in the low bits, a plain maximum does the work of the much slower argmax.
        mask = 2 ** len(attributions).bit_length() - 1
        keys = attributions.view(np.int64) & ~mask | (mask - np.arange(len(attributions)))[:, None]
        found = np.full((count, len(cases)), len(self._texts) - 1)
        least = np.float64(_LEAST_ATTRIBUTION).view(np.int64)
        for ranked in found[: len(attributions)]:
            top = keys.max(axis=0)
            names = mask - (top & mask)
            np.copyto(ranked, self._words.take(names * self._words.shape[1] + pairs), where=top > least)
            keys.put(names * len(cases) + cases, np.iinfo(np.int64).min | mask)
        return found
