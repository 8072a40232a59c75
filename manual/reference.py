"""Writes the manual's reference from the commands' options and the docstrings: python -m manual.reference"""

import inspect
import re
from collections import Counter
from functools import cached_property
from pathlib import Path

import typer

import gainwise as gw
from gainwise._cli.app import build

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
GENERATED = "<!-- Written by `make docs` from the code. Do not edit it here. -->"
INHERITED = {"summary", "to_dict", "warnings", "notes"}
COMMANDS = """# Commands

Results go to standard output, and notes and progress go to standard error. The exit status is 0 for success, 2 for bad
input, and 3 for an alarm from `monitor`. A share can be written `0.02`, `2%` or `1/50`."""
PYTHON = """# Python

Keyword options have the names of the flags, so `--at-most` is `at_most=`. Cases can be a polars or pandas frame, a
dictionary of columns, a list of dictionaries, or a path.

Every result is frozen, and `print(result)` shows one screen. `result.summary(full=True)` gives every table.
`result.to_dict()` gives [the command's JSON](json.md). `result.notes` holds what the command would print to standard
error, and `result.warnings` holds the warnings among those notes."""


def cell(text):
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def described(option):
    names = ", ".join(option.opts) if option.param_type_name == "option" else ""
    usage = " ".join(filter(None, [names, option.metavar or ("" if names else option.name.upper())]))
    return f"`{usage}`".replace("|", "\\|"), cell(option.help or "")


def commands_page():
    commands = typer.main.get_command(build()).commands
    rows = {name: [*map(described, command.params)] for name, command in commands.items()}
    uses = Counter(row for options in rows.values() for row in options)
    common = [row for row, count in uses.items() if count > len(commands) * 2 / 3]
    parts = [GENERATED, COMMANDS, "## Options that most commands take", table(["Option", "Meaning"], common)]
    for name, command in commands.items():
        words, _, examples = re.sub(r"Examples?:", "\0", command.help.replace("\b", "")).partition("\0")
        own = [row for row in rows[name] if row not in common]
        lacking = [row[0].split()[0].strip("`") for row in common if row not in rows[name]]
        parts += [f"## {name}", re.sub(r"\n{2,}", "\n\n", words.strip()).replace("<", "&lt;")]
        parts += [f"```text\n{inspect.cleandoc(examples)}\n```"] * bool(examples)
        parts.append(table(["Option", "Meaning"], own))
        parts += [f"It does not take {', '.join(f'`{flag}`' for flag in lacking)}."] * bool(lacking)
    return "\n\n".join(parts) + "\n"


def signature(name, function):
    shown = inspect.signature(function)
    parameters = [x.replace(annotation=x.empty) for x in shown.parameters.values() if x.name != "self"]
    return f"`{name}{shown.replace(parameters=parameters, return_annotation=shown.empty)}`"


def markdown(thing):
    """A docstring, with its arguments as a list and its examples as code."""
    parts = []
    for paragraph in (inspect.getdoc(thing) or "").split("\n\n"):
        if paragraph.startswith(">>>"):
            parts.append(f"```text\n{paragraph}\n```")
        elif paragraph.startswith(("Args:", "Raises:")):
            items = re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", paragraph, re.MULTILINE)
            verb = "It raises " * paragraph.startswith("Raises:")
            parts.append("\n".join(f"- {verb}`{name}`: {' '.join(text.split())}" for name, text in items))
        else:
            parts.append(paragraph)
    return parts


def class_parts(name, kind):
    members = {key: x for key, x in inspect.getmembers(kind) if key[0] != "_" and not hasattr(ValueError, key)}
    members = {key: x for key, x in members.items() if key not in INHERITED}
    fields = dict.fromkeys(key for base in kind.__mro__[::-1] for key in inspect.get_annotations(base) if key[0] != "_")
    properties = {key: x for key, x in members.items() if isinstance(x, property | cached_property)}
    rows = [[f"`{key}`", cell(inspect.getdoc(x))] for key, x in properties.items() if x.__doc__]
    others = [key for key in {**fields, **properties} if key not in properties or not properties[key].__doc__]
    parts = [f"## {name}", *markdown(kind), *[table(["Attribute", "Meaning"], rows)] * bool(rows)]
    parts += [f"It {'also ' * bool(rows)}has {', '.join(f'`{key}`' for key in others)}."] * bool(others)
    for key, member in members.items():
        if inspect.isroutine(member) and key not in properties:
            parts += [f"### {name}.{key}", signature(key, member), *markdown(member)]
    return parts


def python_page():
    things = {name: getattr(gw, name) for name in gw.__all__}
    parts = [GENERATED, PYTHON]
    for name, thing in sorted(things.items(), key=lambda item: inspect.isclass(item[1])):
        is_class = inspect.isclass(thing)
        parts += (
            class_parts(name, thing) if is_class else [f"## {name}", signature(f"gw.{name}", thing), *markdown(thing)]
        )
    return "\n\n".join(parts) + "\n"


def pages():
    return {FOLDER / "commands.md": commands_page(), FOLDER / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
