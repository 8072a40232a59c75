"""What `explain` gives: why one case gets its action, and which columns matter to a rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gainwise._api.result import Result
from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import notes_dict
from gainwise._core.labels import Label, LabelIndex
from gainwise._explain.reasoning import Reasoning
from gainwise._report.blocks import Block
from gainwise._report.charts.style import Axes
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.explanation import explanation_blocks, explanation_brief, explanation_sentences
from gainwise._report.text.importance import importance_blocks, plot_effects, plot_ranking
from gainwise._rule.data import RuleData


class Explanation(Reasoning, Result):
    """Why one case gets its action. `baseline` plus the values of `evidence` equals `log_odds`."""

    def to_dict(self) -> dict[str, Any]:
        stakes = self._stakes
        table = self._rule.table
        centred = self._evidence - self._evidence.mean(axis=1, keepdims=True)
        return {
            "row": self._row,
            "action": self.action,
            **({} if self._advice is None else {"next_test": self.next_test, "test_worths": self.test_worths}),
            "expected_gain": self.expected_gain,
            "expected_gains": _by_name(table.actions, stakes.expected),
            "margin": self.margin,
            "probabilities": {str(name): chance for name, chance in self.probabilities.items()},
            "for_class": self.for_class,
            "against_class": self.against_class,
            "log_odds": self.log_odds,
            "baseline": self.baseline,
            "evidence": self.evidence,
            "baseline_by_class": _by_name(table.outcome_names, self._baseline - self._baseline.mean()),
            "evidence_by_class": {
                self._rule.columns[at]: _by_name(table.outcome_names, centred[at]) for at in self._strongest_first
            },
            "values": dict(self._values),
            "flips": self.flips,
            "gains_after_prices": _by_name(table.actions, stakes.expected_after_prices) if stakes.has_prices else None,
            "overrides": [override.name for override in stakes.overrides],
            "draw": stakes.draw,
            "chances": None if stakes.draw is None else _by_name(table.actions, stakes.chances),
            "summary": " ".join(explanation_sentences(self)),
            **notes_dict(self.notes),
        }

    def _brief(self) -> list[Block]:
        return explanation_brief(self)

    def _blocks(self) -> list[Block]:
        return explanation_blocks(self)


def _by_name(labels: Sequence[Label], values: FloatVector) -> dict[str, float]:
    return dict(zip(map(str, labels), values.tolist(), strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class ColumnImportance(Result):
    """Each column's mean absolute weight of evidence over the training cases, and which way its values push."""

    _rule: RuleData

    def to_dict(self) -> dict[str, Any]:
        importance = self._rule.importance
        classes = [str(name) for name in self._rule.table.classes]
        return {
            "importance": {entry.column: entry.evidence for entry in importance},
            "effects": {
                entry.column: [
                    {
                        "values": effect.values,
                        "share": effect.share,
                        "evidence_by_class": dict(zip(classes, effect.evidence, strict=True)),
                    }
                    for effect in entry.effects
                ]
                for entry in importance
            },
            "bands": [{"values": values, "action": action} for values, action in cell_wording(self._rule.policy).bands]
            or None,
        }

    def plot(self, ax: Axes | None = None, *, column: str | None = None) -> Axes:
        """Draw the columns that matter most or, for one `column`, which way its values push."""

        rule = self._rule
        if not rule.importance:
            raise InputError("This rule does not record how much its columns matter. Fit it with gw.fit.")
        if column is None:
            return plot_ranking(rule, ax)
        names = LabelIndex([entry.column for entry in rule.importance], "column", "the rule")
        entry = rule.importance[names.find(column, "column")]
        if not entry.effects:
            raise InputError(f"No value of {quoted(column)} has enough cases to show its effect.")
        return plot_effects(rule, entry, ax)

    def _brief(self) -> list[Block]:
        return importance_blocks(self._rule, full=False)

    def _blocks(self) -> list[Block]:
        return importance_blocks(self._rule, full=True)
