"""Reading sshd logs, against fail2ban-regex; and the memory of `group` as the records multiply."""

import compileall
import shutil
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show
from examples.make_sshd_log import Server

LINES, PEER_LINES = 2_000_000, 100_000
YEARS = range(2015, 2025, 2)
GAINWISE = [sys.executable, "-m", "gainwise"]


def write_log(path: Path, lines: int, *, rfc3339: bool) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(islice(Server(addresses=2000, seconds_between=2).lines(lines // 3, rfc3339=rfc3339), lines))
    return path


def head(log: Path, lines: int) -> Path:
    with log.open("rb") as file:
        (short := log.with_suffix(f".{lines}")).write_bytes(b"".join(islice(file, lines)))
    return short


def run_seconds(command: list[str], repeats: int) -> float:
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def speed(name: str, log: Path) -> None:
    """Whole commands, with start-up. The peer reads only the start of the log, and its time is scaled to all of it."""
    first = head(log, 1)
    commands = {"group": ["--format", "sshd", "--every", "10m", "-o", f"{log}.csv"], "ban": ["--emit", "list"]}
    # The one line that times the start-up may be another program's.
    commands["ban"] += ["--accept", "log"]
    ours = {
        command: [run_seconds([*GAINWISE, command, str(path), *options], 2) for path in (first, log)]
        for command, options in commands.items()
    }
    if not shutil.which("fail2ban-regex"):
        rate = LINES / ours["group"][1] / 1e6
        show(f"{name}: group, millions of lines a second", rate, "fail2ban-regex is not installed")
        return
    start, part = (
        run_seconds(["fail2ban-regex", "--usedns=no", str(path), "sshd"], 1) for path in (first, head(log, PEER_LINES))
    )
    peer = start + (part - start) * LINES / PEER_LINES
    for command, (start, whole) in ours.items():
        detail = f"{whole:.3g} s, of which start-up {start:.2g} s, against {peer:.3g} s"
        target = 60 if command == "ban" else 30
        show(f"{name}: {command}, times as fast as fail2ban-regex", peer / whole, detail, at_least=target)


def memory(name: str, small: Path, large: Path, options: list[str]) -> None:
    low, high = (process_peak_mb([*GAINWISE, "group", str(path), *options, "--json"]) for path in (small, large))
    show(f"{name}, same units: ratio of peak memory", high / low, f"{high:.0f} MB against {low:.0f} MB", at_most=1.5)


def write_payments(path: Path, millions: int) -> Path:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for million in range(millions):
            columns = {"card": 20_000, "shop": 5, "amount": 500}
            frame = pl.DataFrame({name: random.integers(0, top, 1_000_000) for name, top in columns.items()})
            frame.write_csv(file, include_header=million == 0)
    return path


def main() -> None:
    compileall.compile_dir(Path(gw.__file__).parent, quiet=1)  # as installing it would
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for form, rfc3339 in (("syslog", False), ("RFC 3339", True)):
            log = write_log(folder / "auth.log", LINES, rfc3339=rfc3339)
            speed(form, log)
        # The log runs over one New Year, so each copy is moved on by two years.
        text = log.read_bytes()
        copies = [text.replace(b"2026-", b"%d-" % (year + 1)).replace(b"2025-", b"%d-" % year) for year in YEARS]
        for order, parts in (("in order", copies), ("out of order", copies[::-1])):
            (longer := folder / "longer.log").write_bytes(b"".join(parts))
            memory(f"10M log lines {order} against 2M", log, longer, ["--format", "sshd"])
        small, large = (write_payments(folder / f"{millions}.csv", millions) for millions in (2, 20))
        memory("20M records against 2M", small, large, ["--by", "card", "--mean", "amount", "--distinct", "shop"])


if __name__ == "__main__":
    main()
