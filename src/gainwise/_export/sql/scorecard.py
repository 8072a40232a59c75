"""A scorecard's total, and the probabilities that follow from it."""

from gainwise._export.sql.columns import bin_of
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import joined
from gainwise._models.scorecard.points import PointsModel

# PostgreSQL stops the query where exp runs out of floats.
_LARGEST_LOG_ODDS = 200.0


def total_points(steps: Steps, card: PointsModel) -> str:
    """As a float, which holds it exactly."""
    dialect = steps.dialect
    columns = zip(card.columns, card.points, strict=True)
    parts = (dialect.element((1.0 * points).tolist(), bin_of(steps, bins)) for bins, points in columns)
    return steps.let("total", joined([dialect.number(card.base), *parts], "\n    + "))


def card_probabilities(steps: Steps, card: PointsModel) -> list[str]:
    dialect = steps.dialect
    number = steps.dialect.number
    scale = card.scale
    lead = f"({total_points(steps, card)} - {number(scale.points)}) * {number(scale.unit)}"
    log_odds = dialect.extreme("min", [f"{number(scale.log_odds(scale.points))} + {lead}", number(_LARGEST_LOG_ODDS)])
    odds = steps.let("odds", f"exp({dialect.extreme('max', [log_odds, number(-_LARGEST_LOG_ODDS)])})")
    return [steps.let("p", f"{odds if c == card.favoured else number(1)} / (1 + {odds})") for c in range(2)]
