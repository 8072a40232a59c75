"""Results go to standard output; notes and progress go to standard error."""

import errno
import json
import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self, TextIO

from gainwise._api.result import Result, blocks_of, has_more
from gainwise._base.errors import InputError
from gainwise._base.text import harmless
from gainwise._report.blocks import Lines, as_text

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def show(result: Result, *, as_json: bool, full: bool, then: Sequence[str] = ()) -> None:
    """Print a result, and the arguments of the likely next command. Its notes have already gone to standard error."""
    if as_json:
        print_json(result.to_dict())
        return
    blocks = blocks_of(result, full=full)
    lines = [f"Next: {shlex.join(['gainwise', *then])}"] if then else []
    lines += ["Add --full for every table."] * (not full and has_more(result))
    print_text(as_text([*blocks, *([Lines(lines)] if lines else [])]))


def print_json(content: dict[str, Any]) -> None:
    print_text(json.dumps(content, indent=2, allow_nan=False))


def print_text(text: str) -> None:
    Terminal.end_progress()
    encoding = sys.stdout.encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.replace("\N{BOX DRAWINGS LIGHT HORIZONTAL}", "-")
    with until_nobody_reads():
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")


@contextmanager
def until_nobody_reads() -> Iterator[None]:
    """A reader that has seen enough, such as `head`, is no failure."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        is_closed = isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL)
        if not (is_closed or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise
        _discard(sys.stdout)
        if not is_closed:
            raise InputError(f"standard output: cannot write there ({error.strerror}). Make room.") from None
    except InputError:
        # A write that failed has left its bytes in the buffer, and they would fail again at exit.
        try:
            sys.stdout.flush()
        except OSError:
            _discard(sys.stdout)
        raise


def _discard(stream: TextIO) -> None:
    """Send the rest nowhere, so that the flush at exit cannot fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _say(line: str) -> None:
    """The work goes on when nobody reads the notes."""
    if sys.stderr is None:
        return
    try:
        sys.stderr.write(line + "\n")
    except OSError:
        _discard(sys.stderr)


class Terminal:
    """Prints each note once, and shows progress when work takes long: a bar on a terminal, else a line now and then."""

    _bar: "Progress | None" = None

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_progress()

    def note(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.end_progress()
            _say(harmless(text))

    def progress(self, step: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        text = harmless(f"{step}: {done:,} of {total:,}" if total else f"{step}: {done:,}" if done else step)
        if sys.stderr is None or not sys.stderr.isatty():
            if now - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = now
                _say(text)
        elif now - self._started > _QUIET_SECONDS:
            bar = Terminal._bar = Terminal._bar or _new_bar()
            bar.update(bar.task_ids[0], description=text, completed=done, total=total)

    @staticmethod
    def end_progress() -> None:
        if Terminal._bar is not None:
            Terminal._bar.stop()
            Terminal._bar = None


def _new_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    bar.add_task("", total=None)
    bar.start()
    return bar
