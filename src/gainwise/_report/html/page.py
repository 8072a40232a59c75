"""A page as one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from gainwise._base.notes import WARNING, WarningNote, warnings_among
from gainwise._base.text import counted, harmless, number, percent
from gainwise._base.version import __version__
from gainwise._report.charts.style import tint
from gainwise._report.html import what_if
from gainwise._report.html.parts import Page


def render(page: Page, command: str | None, fingerprints: Sequence[str]) -> str:
    script = asset("slider.js")
    return render_part(
        page,
        "page.html",
        notes=[text for text in page.notes if not isinstance(text, WarningNote)],
        shown=sorted((x for x in page.sections if x.is_open), key=lambda section: section.name != what_if.NAME),
        folded=[section for section in page.sections if not section.is_open],
        command=command,
        fingerprints=fingerprints,
        version=__version__,
        style=Markup(asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def render_part(page: Page, template: str, **further: Any) -> Markup:
    warnings = [text.removeprefix(WARNING) for text in warnings_among(page.notes)]
    found = templates_of(__package__).get_template(template)
    return Markup(found.render(page=page, warnings=warnings, date=date.today().isoformat(), **further))


def asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")


@cache
def templates_of(package: str) -> Any:
    """A Jinja environment in which users' text stays text."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda item: type(item).__name__,
        "tint": tint,
        "percent": percent,
        "number": number,
        "counted": counted,
    }
    return environment


def _as_shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else harmless(value)
