"""A Bayes decision engine: the rule with the highest expected gain, and what it will honestly earn.

The names here, `gainwise.sklearn` and `gainwise.spark` are public. Everything else may change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from gainwise._base import forking as _forking  # noqa: F401  (it has to watch from the start)
from gainwise._base.version import __version__ as __version__

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    "Cache": "_base.reuse",
    "Decision": "_api.decision",
    "Decisions": "_api.decisions",
    "Evaluation": "_api.evaluation",
    "Explanation": "_api.explanation",
    "Gains": "_api.gains",
    "GainwiseWarning": "_base.notes",
    "InputError": "_base.errors",
    "Interval": "_evaluation.intervals",
    "Monitoring": "_api.monitoring",
    "Rule": "_api.rule",
    "Solution": "_api.solve",
    "Worth": "_api.worth",
    "decide": "_api.decide",
    "evaluate": "_api.evaluation",
    "first_screen": "_api.report",
    "fit": "_api.fit",
    "group": "_api.records",
    "load": "_api.rule",
    "open_cases": "_api.records",
    "read_cases": "_api.records",
    "read_gains": "_api.gains",
    "report": "_api.report",
    "roc": "_api.roc",
    "solve": "_api.solve",
    "to_sql": "_api.decide",
    "worth": "_api.worth",
}
__all__ = list(_HOMES)


if TYPE_CHECKING:
    from gainwise._api.decide import decide as decide
    from gainwise._api.decide import to_sql as to_sql
    from gainwise._api.decision import Decision as Decision
    from gainwise._api.decisions import Decisions as Decisions
    from gainwise._api.evaluation import Evaluation as Evaluation
    from gainwise._api.evaluation import evaluate as evaluate
    from gainwise._api.explanation import Explanation as Explanation
    from gainwise._api.fit import fit as fit
    from gainwise._api.gains import Gains as Gains
    from gainwise._api.gains import read_gains as read_gains
    from gainwise._api.monitoring import Monitoring as Monitoring
    from gainwise._api.records import group as group
    from gainwise._api.records import open_cases as open_cases
    from gainwise._api.records import read_cases as read_cases
    from gainwise._api.report import first_screen as first_screen
    from gainwise._api.report import report as report
    from gainwise._api.roc import roc as roc
    from gainwise._api.rule import Rule as Rule
    from gainwise._api.rule import load as load
    from gainwise._api.solve import Solution as Solution
    from gainwise._api.solve import solve as solve
    from gainwise._api.worth import Worth as Worth
    from gainwise._api.worth import worth as worth
    from gainwise._base.errors import InputError as InputError
    from gainwise._base.notes import GainwiseWarning as GainwiseWarning
    from gainwise._base.reuse import Cache as Cache
    from gainwise._evaluation.intervals import Interval as Interval
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gainwise' has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(f"gainwise.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
