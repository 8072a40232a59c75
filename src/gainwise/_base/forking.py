"""A forked process inherits polars' thread pool without its threads, and would wait for them for ever."""

import os
from contextlib import suppress
from pathlib import Path

_had_threads = False
_has_lost_threads = False


def has_lost_threads() -> bool:
    return _has_lost_threads


def _before() -> None:
    global _had_threads
    # Only Linux lists a process's threads there, and only there does multiprocessing fork by default.
    with suppress(OSError):
        _had_threads |= any(name.read_text().startswith("polars-0") for name in Path("/proc/self/task").glob("*/comm"))


def _in_child() -> None:
    global _has_lost_threads
    _has_lost_threads = _had_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
