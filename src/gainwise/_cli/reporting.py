"""`--report`, apart from the other options so that only the commands that have it load the pages."""

import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any

from gainwise._api.report import write_page
from gainwise._base.notes import note
from gainwise._base.text import file_name


def write_report(result: Any, path: str | None, inputs: Sequence[str | None]) -> None:
    if path is not None:
        write_page(
            result,
            path,
            command=shlex.join(["gainwise", *map(_without_folders, sys.argv[1:])]),
            files=[*filter(None, inputs)],
        )
        note(f"Wrote the report to {path}.")


def _without_folders(argument: str) -> str:
    """A page is handed round, and a path often names its owner."""
    flag, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    folder = os.path.dirname(os.path.expanduser(value))  # noqa: PTH111, PTH120  (the text need not be a path)
    return flag + equals + file_name(value) if os.path.isdir(folder) else argument  # noqa: PTH112
