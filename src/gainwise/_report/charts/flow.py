"""A plan as a flow chart, from left to right."""

from gainwise._base.text import percent
from gainwise._policies.sequential.steps import Branching, PlanSteps
from gainwise._report.charts.style import GUIDE, INK, MUTED, Axes, axes, tint, wrapped
from gainwise._report.text.plans import risk_words

_MOST_BOXES = 21
_DEEPEST = 4


def _drawn(plan: PlanSteps) -> Branching:
    def cut(node: Branching, depth: int) -> Branching:
        node.branches = [cut(branch, depth + 1) for branch in node.branches] if depth < _DEEPEST else []
        return node

    return cut(plan.unfolded(_MOST_BOXES), 0)


def _leaves(node: Branching) -> int:
    return sum(map(_leaves, node.branches)) or 1


def _depth(node: Branching) -> int:
    return 1 + max(map(_depth, node.branches), default=0)


def plot_flow(plan: PlanSteps, ax: Axes | None) -> Axes:
    """White boxes order a test, and coloured ones stop with an action."""
    root = _drawn(plan)
    ax = axes(ax)
    size = 8 if _depth(root) < 5 else 7

    def draw(node: Branching, depth: int, top: float) -> float:
        step = node.step
        middle = top + _leaves(node) / 2
        for branch in node.branches:
            level = draw(branch, depth + 1, top)
            ax.plot([depth, depth, depth + 1], [middle, level, level], color=GUIDE, linewidth=0.9, zorder=1)
            ax.text(depth + 0.05, level - 0.04, wrapped(branch.result, 12), fontsize=size - 1, color=MUTED, va="bottom")
            top += _leaves(branch)
        if step.test is None:
            box = {"boxstyle": "round,pad=0.35", "fc": tint(plan.table.actions.index(step.action)), "ec": "none"}
            text = f"{wrapped(step.action, 14)}\n{percent(node.share)} of cases\n{wrapped(risk_words(plan, step), 16)}"
        else:
            box = {"boxstyle": "square,pad=0.35", "fc": "white", "ec": INK}
            text = wrapped(step.test, 14) + ("?" if node.branches else f"?\n(step {plan.numbers[node.at]})")
        ax.text(depth, middle, text, bbox=box, fontsize=size - (step.test is None), ha="center", va="center", zorder=2)
        return middle

    draw(root, 0, 0)
    ax.set(xlim=(-0.4, _depth(root) - 0.55), ylim=(_leaves(root), 0))
    ax.set_axis_off()
    return ax
