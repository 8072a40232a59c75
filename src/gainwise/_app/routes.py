"""The workbench's routes. Each answers with a whole step, and the page's script changes what differs."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Body, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

import gainwise as gw
from gainwise._app.columns import MAX_FILE_BYTES, TOO_LARGE
from gainwise._app.cures import Refusal, refusals
from gainwise._app.jobs import unforeseen
from gainwise._app.pages import files_of, render
from gainwise._app.settings import CaseFile
from gainwise._app.workbench import Workbench
from gainwise._base.notes import listening
from gainwise._report.html.page import asset

Step = Literal["cases", "stakes", "rule", "try", "take"]
_Text = Annotated[str, Body(max_length=20_000)]
_PATIENCE = 0.7  # seconds that an answer waits for a rule, before it shows progress
_OUT_OF_DATE = "This page was out of date, so that change was not made. It now shows your work as it stands."


class _Unheard:
    """With a listener, messages are worded as on the command line, and warnings are not raised."""

    def note(self, text: str) -> None:
        """Each result keeps its own notes."""

    def progress(self, step: str, done: int, total: int | None) -> None:
        """Only a fit takes long enough to show it."""


def create_app(work: Workbench) -> FastAPI:
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    lock = threading.Lock()

    @contextmanager
    def working() -> Iterator[None]:
        with lock, listening(_Unheard()):
            yield

    def page(step: str) -> Response:
        with working():
            html = render(work, step)
            work.problems = work.problems if work.unread else []
        return HTMLResponse(html.encode(errors="backslashreplace"))

    @app.get("/")
    def start() -> Response:
        return RedirectResponse("rule" if work.maker.made or work.maker.job else "cases", 303)

    @app.get("/app.css")
    def style() -> Response:
        return Response(asset("page.css") + _own("app.css"), media_type="text/css")

    @app.get("/app.js")
    def script() -> Response:
        return Response(_own("app.js"), media_type="text/javascript")

    @app.get("/download/{key}")
    def download(key: str) -> Response:
        with working(), tempfile.TemporaryDirectory(dir=work.trial.output.parent) as folder:
            if key not in (offered := files_of(work)):
                raise HTTPException(404, "There is no such file yet.")
            name, write = offered[key]
            try:
                write(path := Path(folder, name))
            except gw.InputError as error:
                raise HTTPException(422, str(error)) from None
            headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
            return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)

    @app.get("/{step}")
    def show(step: Step, wait: bool = False) -> Response:
        shown = work.maker.made
        work.maker.wait(_PATIENCE * wait, lambda: not work.maker.is_busy or work.maker.made is not shown)
        return page(step)

    @app.post("/{step}")
    def edit(step: Step, name: _Text, value: _Text) -> Response:
        with working():
            try:
                work.edit(step, name, value.strip() if "\n" not in value and not name.startswith("role.") else value)
            except gw.InputError as error:
                work.problems = refusals(error)
            except (LookupError, ValueError):
                work.problems = [Refusal(_OUT_OF_DATE)]
            except Exception as error:
                work.problems = [unforeseen(error)]
        if name == "fit" and step != "rule":
            return RedirectResponse("rule", 303)
        work.maker.wait(_PATIENCE * (step == "rule"), lambda: not work.maker.job)
        return page(step)

    @app.put("/{step}")
    async def upload(step: Literal["cases", "try"], name: str, request: Request) -> Response:
        folder = work.new_folder()
        try:
            is_whole = await _received(request, path := folder / _plain_name(name))
        except ClientDisconnect:
            is_whole = False

        def take() -> Response:
            with working():
                if is_whole:
                    (work.open_cases if step == "cases" else work.open_new_cases)(CaseFile(path))
                else:
                    path.unlink(missing_ok=True)
                    work.problems = [Refusal(f"{path.name} is too large. {TOO_LARGE}")]
            return page(step)

        return await run_in_threadpool(take)

    return app


async def _received(request: Request, path: Path) -> bool:
    """False as soon as it is known to be past the limit."""
    if int(request.headers.get("content-length", 0)) > MAX_FILE_BYTES:
        return False
    with path.open("wb") as file:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > MAX_FILE_BYTES:
                return False
            file.write(chunk)
    return True


def _plain_name(name: str) -> str:
    """Without anything that a path, a pattern or a command line would take for more than a name."""
    return re.sub(r"^[-. ]|[^\w .,()+&'-]", "_", name[-60:]) or "cases.csv"


def _own(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text("utf-8")
