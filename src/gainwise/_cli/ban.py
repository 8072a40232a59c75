"""`gainwise ban`."""

import sys
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from gainwise._base.errors import InputError, quoted, refuse_beside
from gainwise._base.notes import collecting, note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted
from gainwise._cli import options as o
from gainwise._cli.group import Year
from gainwise._cli.terminal import print_text, show
from gainwise._data.atomic import check_outputs
from gainwise._data.files import expanded
from gainwise._data.records.grouping import refuse_repeats
from gainwise._data.writing import write_table
from gainwise._export.storage.rule_file import read_rule
from gainwise._sshd.activity import read_activity
from gainwise._sshd.assumptions import Assumptions, built_in
from gainwise._sshd.deciding import by_assumptions, by_rule, check_rule, read_ranges, window_for
from gainwise._sshd.nftables import nft_file, read_timeout
from gainwise._sshd.verdicts import Verdicts

_PORTS = range(1, 65_536)


def _show_assumptions(asked: bool) -> None:
    if asked:
        print_text(built_in().rstrip())
        raise typer.Exit


def ban(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="sshd logs, in any order; - is standard input.")],
    *,
    assume: Annotated[str | None, o.option("TOML", "Your own rates, prior and gains.")] = None,
    show_assumptions: Annotated[
        bool,
        typer.Option(
            "--show-assumptions", callback=_show_assumptions, is_eager=True, help="Print the built-in file, to edit."
        ),
    ] = False,
    cautious: Annotated[
        bool, typer.Option("--cautious", help="Ban only where all plausible assumptions agree; review the rest.")
    ] = False,
    rule: Annotated[
        str | None, o.option("FILE", "Decide by a rule that was fitted on labelled units.", "--rule")
    ] = None,
    never: Annotated[o.Texts, o.option("CIDR", "Never ban this address or range. Repeatable.")] = None,
    emit: Annotated[str | None, o.option("list|nft", "Print the banned addresses, or a file for nft -f.")] = None,
    timeout: Annotated[str | None, o.option("SPAN", "How long nft keeps a ban (1d).")] = None,
    port: Annotated[list[int] | None, o.option("N", "Have nft drop only TCP to this port. Repeatable.")] = None,
    to_label: Annotated[str | None, o.option("FILE", "Write the units, with an empty truth column to fill in.")] = None,
    every: Annotated[
        str | None, o.option("SPAN", "The units' window, for --to-label and --rule (the rule's own, or 10m).")
    ] = None,
    year: Year = None,
    full: o.Full = False,
    as_json: o.Json = False,
) -> None:
    """Decide which addresses in an sshd log to ban, review or allow.

    It only prints, and never touches a firewall. Without --rule, its numbers are assumed, not measured.

    Examples:
      gainwise ban /var/log/auth.log* --never 192.0.2.0/24
      journalctl -u ssh -o short-iso | gainwise ban - --emit nft > bans.nft
    """
    if emit not in (None, "list", "nft"):
        raise InputError(f"--emit: {quoted(emit)} is not known. Use list or nft.")
    if emit:
        refuse_beside("--emit", "both print to standard output", {"--json": as_json})
    if emit != "nft" and (timeout or port):
        raise InputError("--timeout and --port shape the file that --emit nft prints. Add that, or leave them out.")
    if any(number not in _PORTS for number in port or ()):
        raise InputError("--port must be from 1 to 65535. sshd's usual port is 22.")
    if rule:
        refuse_beside("--rule", "a rule carries its own model and gains", {"--assume": assume, "--cautious": cautious})
    by_unit = bool(rule or to_label)
    if every and not by_unit:
        raise InputError("--every shapes the units of --to-label and --rule. Assumptions judge an address's whole log.")
    if to_label and (to_label == "-" or Path(to_label).exists()):
        raise InputError(
            f"--to-label needs a new file, so that no labels are lost. Choose a path other than {to_label}."
        )
    check_outputs([to_label], [*logs, assume, rule])
    refuse_repeats(logs := expanded(logs))
    ranges = read_ranges(never or ())
    lasting = read_timeout(timeout or "1d")

    with collecting() as notes:
        basis = read_rule(rule) if rule else Assumptions(assume)
        if not isinstance(basis, Assumptions):
            check_rule(basis, str(rule))
        window = window_for(None if isinstance(basis, Assumptions) else basis, every) if by_unit else None
        activity = read_activity(logs, every=window, year=year)
        if emit and not activity.lines["recognised"]:
            refuse(
                "The log has no line from sshd, so this output would lift every ban. Check the log and its period.",
                "log",
            )
        if isinstance(basis, Assumptions):
            addresses, plausible = by_assumptions(activity, basis, ranges, cautious=cautious)
        else:
            addresses = by_rule(activity, basis, ranges)
            plausible = None
        if to_label:
            write_table([activity.units.with_columns(truth=pl.lit(None, pl.String))], to_label)
            note(
                f"Wrote {counted(activity.units.height, 'unit')} to {to_label}. Fill in truth: user or attacker. "
                "Every column is known when deciding, however telling it is, so fit the sheet with --accept leak."
            )
    source = basis if isinstance(basis, Assumptions) else str(rule)
    verdicts = Verdicts(addresses, source, plausible, activity.lines, tuple(notes))
    if not emit:
        # The offered command has to ban the addresses that were just shown.
        is_plain = not (to_label or rule or assume or cautious or never or year or "-" in logs) and len(logs) < 4
        show(verdicts, as_json=as_json, full=full, then=["ban", *logs, "--emit", "list"] * is_plain)
        return
    for sentence in verdicts.sentences():
        note(sentence)
    if text := nft_file(verdicts.banned, lasting, port or ()) if emit == "nft" else "\n".join(verdicts.banned):
        # As bytes, since text would get CRLF on Windows, which nft rejects.
        sys.stdout.buffer.write(f"{text}\n".encode())
