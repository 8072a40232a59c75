"""An action for each address, from assumptions or a fitted rule, and the guards that overrule both."""

import ipaddress
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import polars as pl

from gainwise._base.arrays import BoolVector, IntMatrix, IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.refusals import refuse
from gainwise._data.records.spans import read_window
from gainwise._data.table import open_table
from gainwise._rule.data import RuleData
from gainwise._rule.run import Run
from gainwise._rule.runner import Runner
from gainwise._sshd.activity import WINDOW, Activity
from gainwise._sshd.assumptions import ACTIONS, Assumptions

Network: TypeAlias = ipaddress.IPv4Network | ipaddress.IPv6Network

ALLOW, REVIEW, BAN = range(len(ACTIONS))
_OWN = tuple(map(ipaddress.ip_network, ("127.0.0.0/8", "0.0.0.0/32", "::1/128", "::/128")))
_MAPPED = ipaddress.IPv6Network("::ffff:0:0/96")


def read_ranges(texts: Sequence[str]) -> list[Network]:
    ranges: list[Network] = []
    for text in (part.strip() for given in texts for part in given.split(",")):
        try:
            network = ipaddress.ip_network(text, strict=False)
        except ValueError:
            cure = "Write it like 192.0.2.0/24 or 2001:db8::/32; names are never resolved."
            raise InputError(f"--never: {quoted(text)} is not an address or a range. {cure}") from None
        ranges.append(network)
        # Logs' ::ffff:192.0.2.1 is read as 192.0.2.1, so such a range has to be too.
        if isinstance(network, ipaddress.IPv6Network) and network.subnet_of(_MAPPED):
            ranges.append(ipaddress.IPv4Network((int(network.network_address) % 2**32, network.prefixlen - 96)))
    return ranges


def by_assumptions(
    activity: Activity, assumptions: Assumptions, never: Sequence[Network], *, cautious: bool
) -> tuple[pl.DataFrame, tuple[int, int]]:
    """The verdicts, and the fewest and most addresses that plausible assumptions ban."""
    addresses = activity.addresses
    endings = _endings(activity.addresses)
    stated = assumptions.stated
    protected = _protected(addresses, never)
    logged_in = endings[:, 0] > 0
    banned = np.array([scenario.actions(endings) == BAN for scenario in assumptions.plausible()])
    banned &= ~(protected | logged_in)
    always = banned.all(axis=0)

    # A guess that came right must not excuse the wrong ones before it.
    failures_alone = endings * (np.arange(endings.shape[1]) > 0)
    actions = np.where(stated.actions(failures_alone) == BAN, BAN, stated.actions(endings))
    doubted = banned[0] & ~always & cautious
    verdicts = _guarded(addresses, np.where(doubted, REVIEW, actions), protected).with_columns(
        p_attacker=pl.Series(stated.probabilities(endings)[:, 1], dtype=pl.Float64),
        banned_under=pl.Series(np.where(always, "all", np.where(banned.any(axis=0), "some", "none")), dtype=pl.String),
    )
    return verdicts, (int(banned.sum(axis=1).min()), int(banned.sum(axis=1).max()))


def check_rule(rule: RuleData, path: str) -> None:
    names = [str(action).lower() for action in rule.table.actions]
    if "ban" not in names or not set(names) <= set(ACTIONS):
        raise InputError(
            f"{path}: its actions are {listed(rule.table.actions)}, and ban needs them to be among {listed(ACTIONS)}, "
            "with ban as one. Fit it with a gain table that names them so."
        )
    if identifiers := [name for name in rule.columns if name in ("address", "start")]:
        refuse(
            f"{path} learned from {quoted(identifiers[0])}, which says little of new addresses. "
            f"Fit it with --ignore {identifiers[0]}.",
            "id",
            identifiers[:1],
        )


def window_for(rule: RuleData | None, given: str | None) -> str:
    """The units' window. A rule's counts mean something only in the window that it was fitted on."""
    known = next((column.categories for column in rule.inputs if column.name == WINDOW), ()) if rule else ()
    if given is None:
        if len(known) > 1:
            raise InputError(f"The rule was fitted on the windows {listed(known)}. Choose one with --every.")
        return known[0] if known else "10m"
    same = [name for name in known if read_window(name) == read_window(given)]
    if known and not same:
        raise InputError(f"--every {given}: the rule was fitted on windows of {listed(known)}. Leave out --every.")
    return same[0] if same else given


def by_rule(activity: Activity, rule: RuleData, never: Sequence[Network]) -> pl.DataFrame:
    """An address gets the sternest action that any of its units gets."""
    units = activity.units
    addresses = activity.addresses
    if lacking := [name for name in rule.columns if name not in units.columns]:
        raise InputError(
            f"The rule reads {listed(lacking)}, which a log's units do not have. "
            "Fit it on the sheet that --to-label writes, and --ignore any columns that you added."
        )
    sternness = np.array([ACTIONS.index(str(action).lower()) for action in rule.table.actions])
    chosen = (
        Run(Runner(rule.guarded()), open_table(units)).whole().actions if units.height else np.zeros(0, dtype=np.int64)
    )
    by_unit = units.select("address", action=pl.Series(sternness[chosen]))
    actions = by_unit.group_by("address", maintain_order=True).max()["action"].to_numpy()
    verdicts = _guarded(addresses, actions, _protected(addresses, never))
    return verdicts.with_columns(p_attacker=pl.lit(None, pl.Float64), banned_under=pl.lit(None, pl.String))


def _endings(addresses: pl.DataFrame) -> IntMatrix:
    """How each address's attempts ended, in the order of the assumed rates."""
    return addresses.select(
        "sessions",
        pl.col("failures") - pl.col("unknown_name_failures") - pl.col("refused_keys"),
        "unknown_name_failures",
        "refused_keys",
        pl.col("connections") - pl.col("logins_tried"),
    ).to_numpy()


def _protected(addresses: pl.DataFrame, never: Sequence[Network]) -> BoolVector:
    ranges = [*_OWN, *never]
    parsed = map(ipaddress.ip_address, addresses["address"])
    return np.array([any(address in network for network in ranges) for address in parsed], dtype=bool)


def _guarded(addresses: pl.DataFrame, actions: IntVector, protected: BoolVector) -> pl.DataFrame:
    spared = protected & (actions != ALLOW)
    inside = (addresses["sessions"].to_numpy() > 0) & (actions == BAN)
    final = np.where(spared, ALLOW, np.where(inside, REVIEW, actions))
    return addresses.with_columns(
        action=pl.Series(ACTIONS).gather(final),
        guard=pl.when(pl.Series(spared)).then(pl.lit("never banned")).when(pl.Series(inside)).then(pl.lit("logged in")),
    )
