"""The actions chosen for some cases, as users hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from gainwise._api.limit_keys import LimitKeys
from gainwise._api.result import Result
from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.notes import notes_dict
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._data.table import open_table
from gainwise._report.blocks import Block
from gainwise._report.text.plans import next_tests_sentence
from gainwise._report.text.policy import counts_sentence, first_cases_grid, limit_blocks, limit_sentences
from gainwise._rule.choice import Choice, label_series


@dataclass(frozen=True, eq=False, repr=False)
class DecisionCounts(Result):
    """How many cases got each action."""

    table: GainTable
    counts: Sequence[int]
    limits: LimitReport | None
    prior: FloatVector | None
    notes: tuple[str, ...]
    next_tests: Mapping[str, int] | None = None  # under a plan
    problems: Mapping[str, int] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        classes = map(str, self.table.classes)
        return {
            "cases": sum(self.counts),
            "actions": dict(zip(map(str, self.table.actions), self.counts, strict=True)),
            **({} if self.next_tests is None else {"next_tests": dict(self.next_tests)}),
            "problems": dict(self.problems),
            "prior": None if self.prior is None else dict(zip(classes, self.prior.tolist(), strict=True)),
            **(self.limits or LimitReport()).to_dict(),
            **notes_dict(self.notes),
        }

    def _brief(self) -> list[Block]:
        limits = " ".join(limit_sentences(self.limits, self.table))
        return [self.sentence(), *filter(None, [limits]), self.table.sentence()]

    def _blocks(self) -> list[Block]:
        return [self.sentence(), *limit_blocks(self.limits), self.table.sentence()]

    def sentence(self) -> str:
        waiting = [] if self.next_tests is None else [next_tests_sentence(self.next_tests, sum(self.counts))]
        return " ".join([counts_sentence(self.table, self.counts), *waiting])


@dataclass(frozen=True, eq=False, repr=False)
class Decisions(LimitKeys, Result):
    """An action for each case. The figures behind the actions are worked out when first asked for."""

    _choice: Choice
    _prior: FloatVector | None = None
    notes: tuple[str, ...] = ()
    _reasons: pl.DataFrame | None = None
    _index: Any = None  # of the pandas frame that was decided

    def __len__(self) -> int:
        return len(self._choice.actions)

    @cached_property
    def action(self) -> pl.Series:
        """Each case's action: an Enum for text labels."""
        return label_series("action", self._choice.table.actions, self._choice.actions)

    @cached_property
    def next_test(self) -> pl.Series:
        """The test to order next; null where it is best to stop, as it always is for a rule without a plan."""
        if self._choice.orders is None:
            return pl.repeat(None, len(self), dtype=pl.String, eager=True).alias("next_test")
        return self._choice.orders.series()

    @cached_property
    def points(self) -> pl.Series | None:
        """Each case's total on a scorecard; None for any other rule."""
        return None if self._choice.points is None else self._choice.shown(pl.Series("points", self._choice.points))

    @cached_property
    def problem(self) -> pl.Series:
        """Why the rule could not decide a case, which then got the `otherwise` action; null for the others."""
        return self._choice.problems()

    @cached_property
    def expected_gain(self) -> pl.Series:
        """The expected gain of each case's action."""
        return self._choice.shown(pl.Series("expected_gain", self._choice.expected_gain()))

    @cached_property
    def expected_gains(self) -> pl.DataFrame:
        """Every action's expected gain, a column per action."""
        return self._named(self._choice.expected_gains(), self._choice.table.actions)

    @cached_property
    def margin(self) -> pl.Series:
        """Expected gain over the best other action. Negative where a limit kept a case from its best action."""
        return self._choice.shown(pl.Series("margin", self._choice.margin()))

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        """The probabilities that were decided on: a column per class, or per `<class>_if_<action>`."""
        return self._named(self._choice.named_probabilities(), self._choice.table.outcome_names).fill_nan(None)

    @cached_property
    def propensity(self) -> pl.Series | None:
        """With `explore`, the chance that each case had of getting its action."""
        exploration = self._choice.exploration
        return None if exploration is None else pl.Series("propensity", exploration.propensities(self._choice.actions))

    @property
    def reasons(self) -> pl.DataFrame | None:
        """If they were asked for: `reason_1` and so on, the strongest first; null where a case has no more."""
        return self._reasons

    @property
    def cases(self) -> int:
        return len(self)

    @property
    def actions(self) -> dict[Label, int]:
        """How many cases got each action. For each case's own, see `action`."""
        return dict(zip(self._choice.table.actions, self._choice.tally().counts.tolist(), strict=True))

    @property
    def problems(self) -> dict[str, int]:
        """How many cases got the `otherwise` action, by cause. For each case's own, see `problem`."""
        return dict(self._choice.tally().problems)

    @property
    def prior(self) -> dict[Label, float] | None:
        """The class shares that were given or estimated for these cases, if any were."""
        return None if self._prior is None else dict(zip(self._choice.table.classes, self._prior.tolist(), strict=True))

    def to_frame(self) -> pl.DataFrame:
        """By case: `action`, `expected_gain`, `p_<class>`, and any `next_test`, `problem`, `points` or reasons."""
        return self._choice.frame().hstack([] if self._reasons is None else self._reasons)

    def to_pandas(self) -> Any:
        """`to_frame` as a pandas frame, with the index of the frame that was decided.

        It needs pandas, but not pyarrow.
        """
        import pandas

        def converted(column: pl.Series) -> Any:
            if isinstance(column.dtype, pl.Enum):
                return pandas.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
            return column.to_numpy(writable=True)

        return pandas.DataFrame({column.name: converted(column) for column in self.to_frame()}, index=self._index)

    def to_dict(self) -> dict[str, Any]:
        return self._counts().to_dict() | {"decisions": self.to_frame().to_dicts()}

    def _limit_report(self) -> LimitReport:
        return self._choice.report or LimitReport()

    def _counts(self) -> DecisionCounts:
        choice = self._choice
        waiting = self._choice.orders.counts() if self._choice.orders else None
        tally = choice.tally()
        counts = tally.counts.tolist()
        return DecisionCounts(choice.table, counts, choice.report, self._prior, self.notes, waiting, tally.problems)

    def _brief(self) -> list[Block]:
        return self._with_first_cases(self._counts()._brief())

    def _blocks(self) -> list[Block]:
        return self._with_first_cases(self._counts()._blocks())

    def _with_first_cases(self, blocks: list[Block]) -> list[Block]:
        choice = self._choice
        first = slice(0, 5)
        figures = choice.actions[first], choice.expected_gains(first), choice.named_probabilities(first)
        sentence, *rest = blocks
        tests = self.next_test[first].to_list() if choice.orders else None
        reasons = None if self._reasons is None else self._reasons[first].rows()
        points = None if choice.points is None else choice.points[first]
        return [sentence, first_cases_grid(choice.table, *figures, tests, reasons, points), *rest]

    def _named(self, matrix: FloatMatrix, labels: Sequence[Label]) -> pl.DataFrame:
        columns = zip(labels, matrix.T, strict=True)
        return pl.DataFrame([self._choice.shown(pl.Series(str(label), column)) for label, column in columns])


def index_of(cases: Any, count: str | None = None) -> Any:
    """A pandas frame's index, with each label once for each case that its row stands for."""
    if not hasattr(cases, "iloc"):
        return None
    return (
        cases.index if count is None else cases.index.repeat(open_table(cases).read([count]).numbers(count).astype(int))
    )
