"""Making rules in the background, one at a time, with progress and a way to cancel."""

import logging
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gainwise as gw
from gainwise._app.cures import Refusal, refusals
from gainwise._app.recipe import FitCall
from gainwise._app.settings import Settings
from gainwise._base.notes import listening

_log = logging.getLogger("gainwise.open")


class _CancelledError(BaseException):
    """No handler of ordinary errors may catch it on its way out of a fit."""


@dataclass(eq=False)
class Job:
    """It listens to the fit, and stops it at its next step once it is cancelled."""

    recipe: FitCall
    settings: Settings
    cases: Any
    saved: gw.Rule | None
    step: str = "Reading the cases"
    share: float | None = None
    cancelled: bool = False

    def progress(self, step: str, done: int, total: int | None) -> None:
        if self.cancelled:
            raise _CancelledError
        self.step = step
        self.share = done / total if total else None

    def note(self, text: str) -> None:
        """The rule keeps its own notes."""


@dataclass(eq=False)
class Made:
    recipe: FitCall
    settings: Settings
    rule: gw.Rule
    headline: str
    details: str  # the last rule's, until these have been drawn
    drawn: bool = False


class Maker:
    """A job that is asked for during another waits for it, and then reuses the models that it trained."""

    def __init__(self, folder: Path) -> None:
        self.made: Made | None = None
        self.refusals: list[Refusal] = []
        self.tried: list[FitCall] = []
        self._folder = folder
        self._cache = gw.Cache()
        self._running: Job | None = None
        self._waiting: Job | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def job(self) -> Job | None:
        running = self._running
        return running if running and not running.cancelled else self._waiting

    @property
    def is_busy(self) -> bool:
        return bool(self.job or (self.made and not self.made.drawn))

    def start(self, job: Job) -> None:
        with self._changed:
            self._waiting = job
            self.refusals = []
            self._changed.notify_all()

    def cancel(self) -> None:
        with self._changed:
            self._waiting = None
            if self._running:
                self._running.cancelled = True

    def wait(self, seconds: float, until: Callable[[], object]) -> None:
        with self._changed:
            self._changed.wait_for(until, seconds)

    def _work(self) -> None:
        while True:
            with self._changed:
                job = self._running = self._changed.wait_for(lambda: self._waiting)
                self._waiting = None
            assert job is not None
            try:
                with listening(job), self._cache:
                    self._make(job)
            except _CancelledError:
                self._finish(job, [])
            except gw.InputError as error:
                self._finish(job, refusals(error))
            except Exception as error:
                self._finish(job, [unforeseen(error)])

    def _make(self, job: Job) -> None:
        rule = job.recipe.run(self._folder, job.cases, job.saved)
        screen = gw.first_screen(rule)
        made = Made(job.recipe, job.settings, rule, screen.headline, self.made.details if self.made else "")
        with self._changed:
            if job.cancelled:
                raise _CancelledError
            self.made = made
            self.tried += [job.recipe] * (job.recipe not in self.tried)
            self._running = None
            self._changed.notify_all()
        made.details = screen.details
        self._finish(job, [])

    def _finish(self, job: Job, found: list[Refusal]) -> None:
        with self._changed:
            self._running = None
            if self.made and not self.made.drawn:
                self.made.details = "" if found else self.made.details
                self.made.drawn = True
            self.refusals = [] if job.cancelled or self._waiting else found
            self._changed.notify_all()


def unforeseen(error: Exception) -> Refusal:
    _log.error("%s", "".join(traceback.format_exception(error)))
    return Refusal("gainwise failed here, through no fault of yours. Your work is kept, and the terminal has details.")
