"""The `gainwise` command: finds the subcommand, and turns bad input into one message and exit status 2."""

import functools
import gc
import inspect
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperOption

from gainwise._base.errors import InputError
from gainwise._base.notes import listening
from gainwise._base.refusals import accepting
from gainwise._base.version import __version__
from gainwise._cli.help import JOBS, GroupedCommand, GroupedJobs
from gainwise._cli.options import AcceptTexts
from gainwise._cli.terminal import Terminal, until_nobody_reads

COMMANDS = tuple(name for names in JOBS.values() for name in names)


class _Command(GroupedCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Click would let the last of a repeated flag win, silently."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag) and given.count(option) > 1:
                raise InputError(f"{option.opts[0]} is given more than once, and takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> None:
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        with until_nobody_reads():
            super().invoke(ctx)


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=GroupedJobs,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        no_args_is_help=True,
    )
    app.callback()(_root)
    for name in names:
        command = getattr(import_module(f"gainwise._cli.{name}"), name)
        # Click rewraps every paragraph that does not start with \b, which would break the examples.
        text = (inspect.getdoc(command) or "").replace("\nExample", "\n\b\nExample")
        app.command(name, help=text, short_help=text.splitlines()[0], no_args_is_help=name != "open", cls=_Command)(
            _with_accept(command)
        )
    return app


def _with_accept(command: Callable[..., None]) -> Callable[..., None]:
    """Every command has checks, so every command takes --accept."""

    @functools.wraps(command)
    def accepting_command(accept: list[str] | None = None, **arguments: Any) -> None:
        with accepting(accept):
            command(**arguments)

    added = inspect.Parameter("accept", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=AcceptTexts)
    parameters = [*inspect.signature(command).parameters.values(), added]
    accepting_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    accepting_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return accepting_command


def run(arguments: list[str]) -> int:
    names = (arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS
    with Terminal() as terminal, listening(terminal):
        try:
            build(names)(arguments, prog_name="gainwise")
        except InputError as error:
            for line in error.lines:
                terminal.note(f"Error: {line}")
            return 2
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def main() -> None:
    # As an exception, a termination still removes half-written files.
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    # Until the command starts. Searching what the imports made for garbage takes an eighth of start-up.
    gc.disable()
    sys.exit(run(sys.argv[1:]))


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gainwise {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the rule with the highest expected gain, learn what it will earn, and put it to work."""
