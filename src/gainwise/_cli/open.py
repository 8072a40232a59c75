"""`gainwise open`."""

import sys
import tempfile
import threading
import webbrowser
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from gainwise._base.errors import InputError
from gainwise._cli import options as o
from gainwise._cli.terminal import print_json, print_text


def open(
    cases: Annotated[str | None, typer.Argument(help="A file of past cases to start with.", show_default=False)] = None,
    *,
    rule: Annotated[str | None, o.option("FILE", "A saved rule to look at, try and revise.", "--rule")] = None,
    example: Annotated[
        str | None, o.option("NAME", "Start with synthetic cases: lending, screening or retention.")
    ] = None,
    port: Annotated[int, o.option("N", "The port; by default any free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    as_json: o.Json = False,
) -> None:
    """Make and try a rule in your browser.

    The page is served to this machine alone. Your work lasts until you stop the command, so download what you want to
    keep.

    Examples:
      gainwise open loans.csv
      gainwise open --rule rule.json
    """
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise InputError('open needs FastAPI and uvicorn. In a clone, install them with: pip install ".[app]"')
    from gainwise._app.start import guarded_app
    from gainwise._service.server import listen, run

    with tempfile.TemporaryDirectory(prefix="gainwise-") as folder, listen("127.0.0.1", port) as listener:
        guard = guarded_app(Path(folder), listener.getsockname()[1], cases, rule, example)
        if as_json:
            print_json({"url": guard.url})
        else:
            print_text(
                "The workbench is at this address. Stop it with Ctrl+C, after downloading what you want to keep."
            )
            print(guard.url)
        sys.stdout.flush()
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[guard.launch_url], daemon=True).start()
        run(guard, listener)
