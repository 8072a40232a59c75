"""A page as one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from gainwise._base.notes import WARNING, WarningNote, warnings_among
from gainwise._base.text import harmless, percent
from gainwise._base.version import __version__
from gainwise._report.html.parts import Page


def render(page: Page, command: str | None, fingerprints: Sequence[str]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda item: type(item).__name__, "percent": percent}
    style, script = (files(__package__).joinpath("templates", name).read_text() for name in ("page.css", "slider.js"))
    return environment.get_template("page.html").render(
        page=page,
        warnings=[text.removeprefix(WARNING) for text in warnings_among(page.notes)],
        notes=[text for text in page.notes if not isinstance(text, WarningNote)],
        command=command,
        fingerprints=fingerprints,
        date=date.today().isoformat(),
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _as_shown(value: Any) -> Any:
    return value if isinstance(value, Markup) else harmless(value)
