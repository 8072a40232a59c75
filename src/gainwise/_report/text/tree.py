"""A tree policy as an indented list, and one case's way through it."""

from collections.abc import Iterator

import numpy as np

from gainwise._base.arrays import Amounts
from gainwise._base.errors import quoted
from gainwise._base.text import of_interest, percent
from gainwise._policies.tree import Leaf, TreePolicy
from gainwise._report.blocks import Block, Lines

_INDENT = "    "
_WIDEST_ALIGNED = 72
_MOST_CLASSES = 3


def tree_blocks(policy: TreePolicy) -> list[Block]:
    rows: list[tuple[str, str]] = []
    for leaf in policy.leaves:
        answers = ["", *("yes: " if yes else "no: " for _, yes in leaf.route)]
        for depth, (query, _) in enumerate(leaf.route[leaf.last_turn :], start=leaf.last_turn):
            rows.append((f"{_INDENT * depth}{answers[depth]}{query.text}?", ""))
        line = f"{_INDENT * len(leaf.route)}{answers[-1]}{policy.table.actions[leaf.action]}"
        rows.append((line, f"({percent(leaf.share)} of cases; {chance_words(policy, leaf)})"))
    width = min(_WIDEST_ALIGNED, max(len(line) for line, figures in rows if figures))
    lead = "The tree. A missing value answers no, unless the question asks about it."
    return [
        *override_blocks(policy),
        lead if policy.queries else "The tree asks no question:",
        Lines([f"{line:{width}}   {figures}".rstrip() for line, figures in rows]),
    ]


def chance_words(policy: TreePolicy, leaf: Leaf) -> str:
    if policy.table.changes_outcome:
        table = policy.table
        c = of_interest(np.sum([x.share * x.probabilities[0] for x in policy.leaves], axis=0))
        actions = np.flatnonzero(table.needs_outcome)[:_MOST_CLASSES]
        return f"chance of {table.classes[c]} " + ", ".join(
            f"{percent(leaf.probabilities[a, c])} if {table.actions[a]}" for a in actions
        )
    mix = np.sum([leaf.share * leaf.probabilities for leaf in policy.leaves], axis=0)
    shown = [of_interest(mix)] if len(mix) == 2 else sorted(np.argsort(-leaf.probabilities)[:_MOST_CLASSES])
    return "chance of " + ", ".join(f"{policy.table.classes[c]} {percent(leaf.probabilities[c])}" for c in shown)


def override_blocks(policy: TreePolicy) -> Iterator[Block]:
    if not (overrides := policy.limits.overrides):
        return
    first = " Of those that say always, the first that matches wins." * (sum(x.always for x in overrides) > 1)
    yield f"Before the tree come the overrides.{first}"
    yield Lines([_INDENT + override.name for override in overrides])
    closed = {override.action for override in overrides if not override.always}
    order = [quoted(policy.table.actions[a]) for a in policy.fallbacks if closed != {a}]
    if len(closed) == 1:
        yield f"Where they rule out the tree's action, give {order[0]}."
    elif closed:
        yield f"Where they rule out the tree's action, give the first of these that is left: {', '.join(order)}."


def route_sentence(policy: TreePolicy, amounts: Amounts) -> str:
    leaf = policy.leaves[policy.reached(amounts, 1)[0]]
    action = quoted(policy.table.actions[leaf.action])
    if not leaf.route:
        return f"The tree asks no question, and says {action}."
    steps = " ".join(f"{query.text}? {'Yes' if yes else 'No'}." for query, yes in leaf.route)
    return f"The tree asks: {steps} So it says {action}."
