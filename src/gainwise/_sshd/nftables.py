"""Bans as the text of a file for `nft -f`. Nothing here runs it."""

import ipaddress
from collections.abc import Sequence
from datetime import timedelta

from gainwise._base.errors import InputError
from gainwise._data.records.spans import read_duration

_LONGEST = timedelta(days=365)


def read_timeout(text: str) -> str:
    """In nft's spelling, which does not take a long time as a plain count of seconds."""
    span = read_duration(text, "--timeout")
    if not timedelta(seconds=1) <= span <= _LONGEST:
        raise InputError("--timeout must be from 1s to 365d. Write it like 12h.")
    parts = {"d": span.days, "h": span.seconds // 3600, "m": span.seconds // 60 % 60, "s": span.seconds % 60}
    return "".join(f"{amount}{unit}" for unit, amount in parts.items() if amount)


def nft_file(addresses: Sequence[str], timeout: str, ports: Sequence[int]) -> str:
    # Parsed once more, so that nothing but an address can reach a file that root will load.
    parsed = [ipaddress.ip_address(address) for address in addresses]
    only = f"tcp dport {{ {', '.join(map(str, sorted(set(ports))))} }} " if ports else ""
    lines = [
        "# Written by gainwise ban. Loading it replaces the table inet gainwise in one step, and touches no other.",
        "# To lift every ban: nft delete table inet gainwise",
        "table inet gainwise",
        "delete table inet gainwise",
        "table inet gainwise {",
    ]
    for version in (4, 6):
        lines += [f"\tset banned_v{version} {{", f"\t\ttype ipv{version}_addr", "\t\tflags timeout"]
        if members := sorted((address for address in parsed if address.version == version), key=int):
            lines += ["\t\telements = {", *(f"\t\t\t{address} timeout {timeout}," for address in members), "\t\t}"]
        lines.append("\t}")
    lines += [
        "\tchain input {",
        "\t\ttype filter hook input priority -10; policy accept;",
        f"\t\t{only}ip saddr @banned_v4 drop",
        f"\t\t{only}ip6 saddr @banned_v6 drop",
        "\t}",
        "}",
    ]
    return "\n".join(lines)
